//! Every step, clause and route option. Each is built by the runtime's function of the same name,
//! and each of its options is set by the method of the same name.

use super::effects::Effect;
use super::forms::{DECODED_FORMATS, READ_FORMATS, WRITTEN_FORMATS};
use crate::flow::rules::outline::{self, ChildKind};

pub(crate) struct StepSpec {
    pub(crate) name: &'static str,
    /// A correct use of the step, for error messages.
    pub(crate) example: &'static str,
    pub(crate) place: Place,
    pub(crate) parameters: &'static [Parameter],
    pub(crate) options: &'static [(&'static str, Kind)],
    /// The kind of its options, if the route chooses their names.
    pub(crate) any_option: Option<Kind>,
    pub(crate) body: Body,
    pub(crate) effect: Effect,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Source,
    RouteOption {
        repeats: bool,
    },
    /// A route option that `error_handler!` can hold too.
    Policy {
        repeats: bool,
    },
    Step,
    /// Directly inside `choice`.
    Branch,
    /// Directly after the block of this step.
    ClauseOf(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Body {
    None,
    Braces,
    /// A block in braces or, with no braces, the rest of the enclosing block.
    BracesOrRest,
    Branches,
    /// A block in which each step runs on its own copy of the exchange.
    Copies,
}

pub(crate) struct Parameter {
    /// What error messages call the parameter, with its article: "a key".
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) is_optional: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Expression,
    /// An expression that must depend on the message.
    MessageKey,
    /// An expression, or a bare Rust value.
    ClaimKey,
    Predicate,
    Name,
    Count,
    /// A count that may be zero.
    Retries,
    /// The status of an HTTP response: a number, or a template or closure that gives one.
    Status,
    /// A number of at least one.
    Factor,
    ErrorType,
    /// The Rust type of a body.
    BodyType,
    RustPattern,
    Flag,
    /// A duration longer than zero.
    Period,
    Duration,
    /// A duration or, if the step has the option `max`, an expression that gives one.
    Wait,
    Word(&'static Words),
    Filter,
    Pattern,
    Patterns,
    Source,
    Sink,
    /// An endpoint from which one file or object is read.
    Readable,
    /// The URL of `to_url`, or one of its options. They are checked together, in `check/url.rs`.
    Url,
    /// A repository or its name. The text names the runtime's function that converts the argument.
    Repository(&'static str),
    Handler,
    /// A predicate that is quoted in its error.
    Assertion,
    /// An SQL statement, as a string literal.
    Statement,
    Sinks,
    Splitter,
    Format(&'static [StepSpec]),
    Combine,
    /// A function over the body, which names the body's type itself.
    Mapper,
    /// A function over the value of a typed body.
    Transform,
    Size,
    /// A string literal. This kind and the next three occur only in forms such as `csv(..)`.
    Text,
    Names,
    AsciiChar,
    Encoding,
    /// A fragment or `Processor`.
    Processor,
    ErrorHandler,
    Rust,
}

/// The variants of one of the runtime's enums.
pub(crate) struct Words {
    pub(crate) what: &'static str,
    /// It is empty if the runtime takes the word as a string.
    pub(crate) runtime_type: &'static str,
    /// The words that a route may write. The first is the default.
    pub(crate) names: &'static [&'static str],
}

const OPERATIONS: Words = Words {
    what: "operation",
    runtime_type: "Operation",
    names: &["Set", "Get", "GetAndRemove", "Push", "Pop"],
};
const SCOPES: Words =
    Words { what: "scope", runtime_type: "Scope", names: &["Repository", "Exchange"] };
const IN_FLIGHT: Words =
    Words { what: "choice", runtime_type: "InFlight", names: &["Wait", "Fail", "Skip"] };
pub(crate) const LEVELS: Words = Words {
    what: "level",
    runtime_type: "LogLevel",
    names: &["Info", "Trace", "Debug", "Warn", "Error"],
};
pub(crate) const HAZARDS: Words = Words {
    what: "hazard",
    runtime_type: "",
    names: &[
        "racing_duplicates",
        "early_completion",
        "poison_message",
        "ack_on_receipt",
        "discarded_retry",
        "volatile_handoff",
        "volatile_payload",
        "shared_constant_key",
        "payload_lost_on_crash",
        "swallowed_outage",
        "reordered_retry",
        "delivery_limit",
        "dropping_queue",
        "local_lease",
        "forgotten_file",
        "replaced_object",
        "outside_transaction",
        "misspelt_name",
        "misplaced_name",
        "missing_name",
        "no_exception",
        "ticket_read",
        "ticket_left",
        "missed_claim",
        "wrong_format",
        "unreachable_step",
        "endless_loop",
        "undeclared_name",
        "constant_key",
        "unchecked_path",
        "plain_text",
        "camel_header",
        "unreachable_branch",
        "never_true",
        "empty_block",
        "unescaped_json",
        "empty_body",
        "no_reply",
        "dead_letter_loop",
        "date_pattern",
        "dropped_result",
        "unstable_key",
        "overwritten_file",
        "small_prefetch",
        "default_repository",
        "weekday_number",
    ],
};

pub(super) const fn required(name: &'static str, kind: Kind) -> Parameter {
    Parameter { name, kind, is_optional: false }
}

const fn optional(name: &'static str, kind: Kind) -> Parameter {
    Parameter { name, kind, is_optional: true }
}

pub(super) const fn step(
    name: &'static str,
    example: &'static str,
    parameters: &'static [Parameter],
) -> StepSpec {
    StepSpec {
        name,
        example,
        place: Place::Step,
        parameters,
        options: &[],
        any_option: None,
        body: Body::None,
        effect: Effect::None,
    }
}

impl Place {
    pub(crate) fn is_before_steps(self) -> bool {
        matches!(self, Self::RouteOption { .. } | Self::Policy { .. })
    }

    pub(crate) fn is_once_a_route(self) -> bool {
        matches!(self, Self::RouteOption { repeats: false } | Self::Policy { repeats: false })
    }
}

impl StepSpec {
    pub(crate) fn selects_errors(&self) -> bool {
        matches!(self.parameters, [Parameter { kind: Kind::ErrorType, .. }])
    }

    pub(crate) fn option_kind(&self, name: &str) -> Option<Kind> {
        let listed = self.options.iter().find(|(option, _)| *option == name);
        listed.map(|(_, kind)| *kind).or(self.any_option)
    }

    const fn any_option(self, kind: Kind) -> Self {
        Self { any_option: Some(kind), ..self }
    }

    const fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }

    pub(super) const fn options(self, options: &'static [(&'static str, Kind)]) -> Self {
        Self { options, ..self }
    }

    const fn body(self, body: Body) -> Self {
        Self { body, ..self }
    }

    const fn does(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }
}

const ONCE: Place = Place::RouteOption { repeats: false };
const NAME_AND_VALUE: &[Parameter] =
    &[required("a name", Kind::Name), required("a value", Kind::Expression)];
const PREDICATE: &[Parameter] = &[required("a predicate", Kind::Predicate)];

const ERROR_TYPE: &[Parameter] = &[required("an error type", Kind::ErrorType)];
const TRY: &str = ".do_try() { .. } .do_catch(io::Error) { .. } .do_finally() { .. }";

const COPY_OPTIONS: &[(&str, Kind)] = &[
    ("parallel", Kind::Flag),
    ("stop_on_error", Kind::Flag),
    ("collect", Kind::Combine),
    ("settle_with_parent", Kind::Flag),
];
const ENDPOINT: &[Parameter] = &[required("an endpoint", Kind::Sink)];

const DECLARED: &[Parameter] = &[required("a name", Kind::Names)];
const OPTIONAL: &[(&str, Kind)] = &[("optional", Kind::Names)];
/// The options with which a step that the macro cannot see into declares what it sets.
pub(crate) const PROMISES: &[(&str, Kind)] = &[SETS, SETS_PROPERTIES];
const SETS: (&str, Kind) = ("sets", Kind::Names);
const SETS_PROPERTIES: (&str, Kind) = ("sets_properties", Kind::Names);

pub(crate) const SOURCE: &StepSpec = &STEPS[0];

pub(crate) const STEPS: &[StepSpec] = &[
    step("from", r#"from("direct:in")"#, &[required("a source", Kind::Source)]).at(Place::Source),
    step("route_id", r#".route_id("orders")"#, &[required("an id", Kind::Name)]).at(ONCE),
    step(
        "threads",
        r#".threads(10, ordered_by = header("account"))"#,
        &[required("a count", Kind::Count)],
    )
    .options(&[("ordered_by", Kind::MessageKey)])
    .at(ONCE),
    step("window", ".window(500)", &[required("a size", Kind::Count)]).at(ONCE),
    step("exclusive", r#".exclusive(repository = "redis", lease = "30s")"#, &[])
        .options(&[
            ("repository", Kind::Repository("idempotent_repository")),
            ("lease", Kind::Period),
        ])
        .at(ONCE),
    step("allow", ".allow(racing_duplicates)", &[required("a hazard", Kind::Word(&HAZARDS))])
        .at(Place::RouteOption { repeats: true }),
    step("strict", ".strict()", &[]).at(ONCE),
    step("suspended", ".suspended()", &[optional("a flag", Kind::Flag)]).at(ONCE),
    step("log_fields", r#".log_fields(order = header("id"))"#, &[])
        .any_option(Kind::Expression)
        .at(ONCE),
    step("headers", r#".headers("id", optional = ["trace"])"#, DECLARED)
        .options(OPTIONAL)
        .at(ONCE)
        .does(Effect::Declares(outline::Kind::Header)),
    step("properties", r#".properties("tenant", optional = ["user"])"#, DECLARED)
        .options(OPTIONAL)
        .at(ONCE)
        .does(Effect::Declares(outline::Kind::Property)),
    step(
        "error_handler",
        ".error_handler(policy)",
        &[required("an `error_handler!`", Kind::ErrorHandler)],
    )
    .at(ONCE),
    step("redelivery", r#".redelivery(max = 3, delay = "1s")"#, &[])
        .options(&[
            ("max", Kind::Retries),
            ("delay", Kind::Duration),
            ("backoff", Kind::Factor),
            ("max_delay", Kind::Duration),
        ])
        .at(Place::Policy { repeats: false }),
    step("on_exception", ".on_exception(io::Error, handled = true) { .. }", ERROR_TYPE)
        .options(&[
            ("matches", Kind::RustPattern),
            ("when", Kind::Predicate),
            ("handled", Kind::Flag),
            ("continued", Kind::Flag),
            ("max", Kind::Retries),
            ("delay", Kind::Duration),
            ("backoff", Kind::Factor),
            ("max_delay", Kind::Duration),
        ])
        .at(Place::Policy { repeats: true })
        .body(Body::Braces),
    step("dead_letter", r#".dead_letter("log:dead")"#, &[required("an endpoint", Kind::Sink)])
        .at(Place::Policy { repeats: false })
        .does(Effect::Sends),
    step(
        "claim_check",
        r#".claim_check(Set, "order-${header.id}")"#,
        &[required("an operation", Kind::Word(&OPERATIONS)), optional("a key", Kind::ClaimKey)],
    )
    .options(&[
        ("repository", Kind::Repository("claim_check_repository")),
        ("filter", Kind::Filter),
        ("scope", Kind::Word(&SCOPES)),
        ("remove_on_success", Kind::Flag),
        ("min_size", Kind::Size),
    ])
    .does(Effect::ChecksClaim),
    step(
        "idempotent_consumer",
        r#".idempotent_consumer(header("id"), repository = "memory") { .. }"#,
        &[required("a key", Kind::MessageKey)],
    )
    .options(&[
        ("repository", Kind::Repository("idempotent_repository")),
        ("namespace", Kind::Name),
        ("eager", Kind::Flag),
        ("completion_eager", Kind::Flag),
        ("skip_duplicate", Kind::Flag),
        ("remove_on_failure", Kind::Flag),
        ("lease", Kind::Period),
        ("in_flight", Kind::Word(&IN_FLIGHT)),
        ("max_wait", Kind::Duration),
        ("transactional", Kind::Flag),
    ])
    .body(Body::BracesOrRest)
    .does(Effect::SkipsDuplicates),
    step("on_duplicate", ".idempotent_consumer(key) { .. } .on_duplicate() { .. }", &[])
        .at(Place::ClauseOf("idempotent_consumer"))
        .body(Body::Braces),
    step("process", ".process(|exchange| Ok(()))", &[required("a function", Kind::Handler)])
        .options(&[("state", Kind::Rust), SETS, SETS_PROPERTIES])
        .does(Effect::RunsCode),
    step("step", ".step(fragment)", &[required("a fragment or `Processor`", Kind::Processor)])
        .options(PROMISES)
        .does(Effect::RunsFragment),
    step(
        "log",
        r#".log(Info, "received ${header.id}")"#,
        &[optional("a level", Kind::Word(&LEVELS)), required("a text", Kind::Expression)],
    )
    .does(Effect::Logs),
    step("to", r#".to("direct:next")"#, ENDPOINT).options(PROMISES).does(Effect::Sends),
    step(
        "to_url",
        r#".to_url("{{api}}/orders/${header.id}", method = Get)"#,
        &[required("a URL", Kind::Url)],
    )
    .options(&[
        ("under", Kind::Url),
        ("method", Kind::Url),
        ("optional", Kind::Url),
        ("query", Kind::Url),
        ("request_headers", Kind::Url),
        ("headers", Kind::Url),
        ("connection", Kind::Url),
        ("timeout", Kind::Url),
        ("max_response", Kind::Url),
        ("decompress", Kind::Url),
        ("charset", Kind::Url),
        ("follow_redirects", Kind::Url),
        ("accept_status", Kind::Url),
        ("retry_status", Kind::Url),
        ("outage_status", Kind::Url),
        SETS,
        SETS_PROPERTIES,
    ])
    .does(Effect::Sends),
    step("set_body", r#".set_body("hello ${body}")"#, &[required("a value", Kind::Expression)])
        .does(Effect::SetsBody),
    step("set_header", r#".set_header("id", json_path("$.id"))"#, NAME_AND_VALUE)
        .does(Effect::Sets(outline::Kind::Header)),
    step("set_property", r#".set_property("original", body())"#, NAME_AND_VALUE)
        .does(Effect::Sets(outline::Kind::Property)),
    step("remove_header", r#".remove_header("token")"#, &[required("a name", Kind::Name)])
        .does(Effect::RemovesHeaders),
    step(
        "remove_headers",
        r#".remove_headers("x-*", except = ["x-id"])"#,
        &[required("a pattern", Kind::Pattern)],
    )
    .options(&[("except", Kind::Patterns)])
    .does(Effect::RemovesHeaders),
    step("remove_property", r#".remove_property("original")"#, &[required("a name", Kind::Name)])
        .does(Effect::RemovesProperty),
    step("filter", r#".filter("${header.total} > 100") { .. }"#, PREDICATE)
        .body(Body::BracesOrRest)
        .does(Effect::Chooses),
    step("choice", ".choice() { .when(predicate) { .. } .otherwise() { .. } }", &[])
        .body(Body::Branches)
        .does(Effect::Chooses),
    step("when", ".choice() { .when(predicate) { .. } }", PREDICATE)
        .at(Place::Branch)
        .body(Body::Braces),
    step("otherwise", ".choice() { .when(predicate) { .. } .otherwise() { .. } }", &[])
        .at(Place::Branch)
        .body(Body::Braces),
    step("do_try", TRY, &[]).body(Body::Braces).does(Effect::Tries),
    step("do_catch", TRY, ERROR_TYPE)
        .options(&[("matches", Kind::RustPattern), ("when", Kind::Predicate)])
        .at(Place::ClauseOf("do_try"))
        .body(Body::Braces),
    step("do_finally", TRY, &[]).at(Place::ClauseOf("do_try")).body(Body::Braces),
    step("split", ".split(lines()) { .. }", &[required("a splitter", Kind::Splitter)])
        .options(&[
            ("into", Kind::BodyType),
            ("threads", Kind::Count),
            ("stop_on_error", Kind::Flag),
            ("collect", Kind::Combine),
            ("settle_with_parent", Kind::Flag),
            ("allow_empty", Kind::Flag),
        ])
        .body(Body::BracesOrRest)
        .does(Effect::Spawns(ChildKind::Parts)),
    step(
        "aggregate",
        r#".aggregate(header("account"), completion_size = 100) { .. }"#,
        &[required("a key", Kind::Expression)],
    )
    .options(&[
        ("completion_size", Kind::Count),
        ("completion_timeout", Kind::Period),
        ("max_age", Kind::Period),
        ("completion", Kind::Predicate),
        ("combine", Kind::Combine),
        ("max_groups", Kind::Count),
    ])
    .body(Body::Braces)
    .does(Effect::Spawns(ChildKind::Batch)),
    step("multicast", r#".multicast() { .to("direct:a").to("direct:b") }"#, &[])
        .options(COPY_OPTIONS)
        .body(Body::Copies)
        .does(Effect::Spawns(ChildKind::Copies)),
    step("pipeline", ".multicast() { .pipeline() { .. } .pipeline() { .. } }", &[])
        .body(Body::Braces),
    step(
        "recipient_list",
        r#".recipient_list(header("to"), ["direct:a", "direct:b"])"#,
        &[
            required("an expression", Kind::Expression),
            required("a list of endpoints", Kind::Sinks),
        ],
    )
    .options(COPY_OPTIONS)
    .does(Effect::Spawns(ChildKind::Recipients)),
    step("wire_tap", r#".wire_tap("direct:audit")"#, ENDPOINT)
        .options(&[("max_pending", Kind::Count)])
        .does(Effect::Spawns(ChildKind::Tap)),
    step("enrich", r#".enrich("direct:prices", combine = |original, reply| Ok(()))"#, ENDPOINT)
        .options(&[("reply", Kind::BodyType), ("combine", Kind::Rust), SETS, SETS_PROPERTIES])
        .does(Effect::Enriches),
    step(
        "poll_enrich",
        r#".poll_enrich("file:prices?file_name=${header.shop}.json")"#,
        &[required("an endpoint", Kind::Readable)],
    )
    .options(&[("optional", Kind::Flag), ("reply", Kind::BodyType), ("combine", Kind::Rust)])
    .does(Effect::ReadsEndpoint),
    step(
        "sql",
        r#".sql("INSERT INTO orders VALUES (${body.id})")"#,
        &[required("a statement", Kind::Statement)],
    )
    .options(&[
        ("connection", Kind::Name),
        ("into", Kind::BodyType),
        ("max_rows", Kind::Count),
        ("max_size", Kind::Size),
    ])
    .does(Effect::RunsStatement),
    step(
        "transaction",
        r#".transaction("postgres") { .. }"#,
        &[required("a connection", Kind::Name)],
    )
    .options(&[("lease", Kind::Period)])
    .body(Body::Braces)
    .does(Effect::Commits),
    step("request", r#".request("jms:queue:quotes", timeout = "5s")"#, ENDPOINT)
        .options(&[("timeout", Kind::Period), SETS])
        .does(Effect::Requests),
    step("throttle", r#".throttle(100, per = "1s")"#, &[required("a count", Kind::Count)])
        .options(&[("per", Kind::Period)]),
    step("delay", r#".delay("1s")"#, &[required("a duration", Kind::Wait)])
        .options(&[
            ("max", Kind::Period),
            ("release_thread", Kind::Flag),
            ("max_waiting", Kind::Count),
        ])
        .does(Effect::Waits),
    step("timeout", r#".timeout("5s") { .. }"#, &[required("a duration", Kind::Period)])
        .body(Body::Braces)
        .does(Effect::Limits),
    step("circuit_breaker", ".circuit_breaker(failures = 5) { .. } .on_fallback() { .. }", &[])
        .options(&[("failures", Kind::Count), ("reset_after", Kind::Period)])
        .body(Body::Braces)
        .does(Effect::BreaksCircuit),
    step("on_fallback", ".circuit_breaker() { .. } .on_fallback() { .. }", &[])
        .at(Place::ClauseOf("circuit_breaker"))
        .body(Body::Braces),
    step(
        "validate",
        r#".validate("${body.total} > 0")"#,
        &[required("a predicate", Kind::Assertion)],
    )
    .options(&[("message", Kind::Expression)])
    .does(Effect::Validates),
    step("loop", ".loop(3) { .. }", &[required("a count", Kind::Retries)])
        .body(Body::Braces)
        .does(Effect::Loops),
    step("loop_while", r#".loop_while("${header.more}", max = 100) { .. }"#, PREDICATE)
        .options(&[("max", Kind::Count)])
        .body(Body::Braces)
        .does(Effect::Loops),
    step("body_as", ".body_as(Order)", &[required("a type", Kind::BodyType)])
        .options(&[("format", Kind::Format(DECODED_FORMATS))])
        .does(Effect::Decodes),
    step("map", ".map(|order| order.total)", &[required("a function", Kind::Transform)])
        .options(&[("state", Kind::Rust)])
        .does(Effect::Transforms),
    step(
        "map_body",
        ".map_body(|order: Order| order.total)",
        &[required("a function", Kind::Mapper)],
    )
    .does(Effect::Decodes),
    step("marshal", ".marshal(csv())", &[required("a format", Kind::Format(WRITTEN_FORMATS))])
        .does(Effect::Marshals),
    step("unmarshal", ".unmarshal(json())", &[required("a format", Kind::Format(READ_FORMATS))])
        .does(Effect::Unmarshals),
    step(
        "reply",
        r#".reply(201, "created ${header.id}")"#,
        &[optional("a status", Kind::Status), required("a body", Kind::Expression)],
    )
    .options(&[("content_type", Kind::Name), ("headers", Kind::Patterns)])
    .does(Effect::Replies),
    step("stop", ".stop()", &[]).does(Effect::Stops),
    step("fail", r#".fail("no stock for ${header.sku}")"#, &[required("a text", Kind::Expression)])
        .does(Effect::Fails),
];

pub(crate) fn find(name: &str) -> Option<&'static StepSpec> {
    STEPS.iter().find(|spec| spec.name == name)
}
