//! The steps, route options and data formats of Camel's Java DSL.

use super::{EXCHANGE_PATTERN, SUSPENDED, Table, look_up, option_advice};
use crate::suggest::normalized;
use crate::table::steps;

pub(super) const STEPS: &Table = &[
    (
        "end endChoice endDoTry endDoCatch endCircuitBreaker endParent",
        "a block ends at its `}`, as in `.filter(predicate) { .. }`",
    ),
    (
        "toD toF toV",
        "`to` takes a value from the message in a broker's destination, a file name or a key, as in `.to(\"jms:queue:orders.${header.region}\")`. For a URL, write `.to_url(\"${body.next}\", under = [\"{{api}}\"])`. To pick among endpoints, use `choice` or `recipient_list`",
    ),
    (
        "transacted policy",
        "a broker's message is acknowledged only once its exchange has succeeded. For a database, write `.transaction(\"postgres\") { .. }`, or for exactly-once effects `.idempotent_consumer(key, repository = \"postgres\", transactional = true) { .. }`",
    ),
    (
        "rollback markRollbackOnly markRollbackOnlyLast",
        "use `.fail(\"text\")`, which rolls back. The message comes again, unless a handler or the dead letter takes it",
    ),
    (
        "poll",
        "write `.poll_enrich(\"file:prices?file_name=${header.shop}.json\")`, which reads one file or one object of `s3:`. No step reads from a queue",
    ),
    (
        "routingSlip dynamicRouter",
        "a message can only pick among the endpoints that its route lists, as in `.recipient_list(header(\"next\"), [\"direct:a\", \"direct:b\"])`. The manual's recipes put that in a `loop_while`",
    ),
    (
        "loadBalance failover roundRobin sticky weighted",
        "there is no load balancer. To fail over, write `.circuit_breaker() { .. } .on_fallback() { .. }`. The manual's recipes also take turns with a `choice`",
    ),
    (
        "resequence",
        "no step reorders messages. `.threads(8, ordered_by = key)` keeps the order in which they came, and the manual's recipes sort each batch of an `aggregate`",
    ),
    ("sort", "sort the body in `.map_body(function)`"),
    (
        "sample",
        "nothing samples. `.throttle(10, per = \"1s\")` slows messages, and `filter` drops them",
    ),
    (
        "saga compensation",
        "nothing coordinates a saga. Undo earlier work in `.on_exception(CamelError) { .. }`, as the manual's recipes do",
    ),
    ("onCompletion", "use `.do_try() { .. } .do_finally() { .. }`"),
    (
        "intercept interceptFrom interceptSendToEndpoint",
        "nothing intercepts. Share steps as a `steps!` fragment, and in a test use `context.stub(uri)`",
    ),
    ("inOnly inOut setExchangePattern", EXCHANGE_PATTERN),
    (
        "convertBodyTo transformDataType",
        "a step reads the body as text or bytes as it needs. `.unmarshal(json())` parses it, and `.body_as(Order)` makes it a value of your type",
    ),
    (
        "convertHeaderTo convertVariableTo",
        "Simple compares a header or property by its value; in Rust, use `headers.parse(name)`",
    ),
    ("setVariable setVariables", "write a `.set_property(name, value)` for each"),
    ("removeProperties removeVariable", "write a `.remove_property(name)` for each"),
    ("setHeaders", "write a `.set_header(name, value)` for each"),
    ("loopDoWhile", "use `.loop_while(predicate) { .. }`"),
    (
        "bean beanRef method",
        "use `.process(function)`, or `.map_body(function)` for the body alone",
    ),
    (
        "script groovy js python mvel ognl spel joor datasonnet",
        "no script is evaluated. Write it in Rust, for `.process(function)`, or run a program as the manual's recipes do",
    ),
    ("transform", "use `.set_body(value)`"),
    ("throwException", "use `.fail(\"text\")`, or return an error from `.process(function)`"),
    (
        "kamelet routeTemplate templatedRoute",
        "write a Rust function that returns a `route!`, or a `steps!` fragment for `.step(fragment)`",
    ),
    (
        "pausable",
        "call `context.suspend_route(id)` and `context.resume_route(id)`. While a `circuit_breaker` is open, messages go back to a source that can keep them",
    ),
    (
        "resumable",
        "a source goes on from what it has not yet acknowledged. To skip finished work, use `.idempotent_consumer(key) { .. }`",
    ),
    (
        "tokenizer",
        "nothing cuts text for a language model. Write `.split(function) { .. }`, with a function that returns the pieces",
    ),
    ("a2aSubTask", "the A2A protocol is not built in. Report progress with `.wire_tap(endpoint)`"),
    ("simple", "an expression is an argument, as in `.set_body(\"${header.id}\")`"),
    ("constant", "an expression is an argument, as in `.set_body(constant(value))`"),
    ("jsonpath jq", "an expression is an argument, as in `.set_body(json_path(\"$.id\"))`"),
    ("xpath xquery", "an expression is an argument, as in `.set_body(xpath(\"/order/@id\"))`"),
    ("json csv base64", "a format is an argument, as in `.unmarshal(json())`"),
];

/// What Camel says of a whole route, or of its context.
pub(super) const ROUTES: &Table = &[
    ("fromF fromV", "write `from(\"seda:{{name}}\")`, which `start()` fills in, or use a builder"),
    (
        "rest restConfiguration",
        "write a route for each operation, as in `from(\"http:/orders/{id}?method=GET\")`",
    ),
    (
        "id description routeDescription note routeNote group routeGroup nodePrefixId",
        "a route is named with `.route_id(\"name\")`, and a step by its line",
    ),
    ("autoStartup noAutoStartup", SUSPENDED),
    (
        "startupOrder shutdownRoute shutdownRunningTask",
        "routes have no order to set, and `stop()` lets the exchanges in flight finish. `context.start_route(route)` starts a route later",
    ),
    ("precondition", "call `context.add_route(route)` inside an `if`"),
    (
        "routePolicy routePolicyRef",
        "to run a route in one process at a time, write `.route_id(\"name\").exclusive(repository = \"redis\")`. To pause it, call `context.suspend_route(id)`",
    ),
    ("deadLetterChannel", "use `.dead_letter(endpoint)`"),
    (
        "defaultErrorHandler noErrorHandler",
        "a route has no policy until it says `redelivery`, `on_exception` or `dead_letter`",
    ),
    (
        "errorHandlerRef routeConfiguration routeConfigurationId",
        "share a policy that `error_handler!` makes, with `.error_handler(policy)`",
    ),
    (
        "streamCache streamCaching noStreamCaching",
        "a body that is a stream can be read by one step after another, with no setting",
    ),
    (
        "trace tracing noTracing messageHistory",
        "each exchange has a span in `tracing`, and an error names its route, step and line",
    ),
    (
        "mdc useMdcLogging setUseMDCLogging useBreadcrumb",
        "write `.log_fields(order = header(\"id\"))` after the source, and every line for the exchange has that field",
    ),
    (
        "logMask",
        "secret headers are left out of `${headers}` and of `log:`, and nothing masks a body",
    ),
    ("delayer", "write `.delay(\"1s\")` where the route should wait"),
    (
        "inputType outputType inputTypeWithValidate outputTypeWithValidate",
        "write `.body_as(Order)`, and the compiler checks the steps after it",
    ),
];

pub(super) const FORMATS: &Table = &[
    (
        "jackson gson fastjson",
        "write `.unmarshal(json())`, `.body_as(Order)` or `.marshal(json())`",
    ),
    (
        "jaxb jacksonXml",
        "write `.body_as(Order, format = xml())` or `.marshal(xml(root = \"order\"))`",
    ),
    (
        "bindy* univocity*",
        "write `.unmarshal(csv())` or `.marshal(csv())`. No format has fixed widths",
    ),
    ("gzipDeflater", "write `.unmarshal(gzip())` or `.marshal(gzip())`"),
    ("mimeMultipart", "write `.unmarshal(form())` for a form or an upload"),
    (
        "soap",
        "write the envelope with `.marshal(xml(root = \"s:Envelope\"))`, as the manual's recipes do",
    ),
    (
        "avro* protobuf* cbor snakeYaml zipFile zipDeflater tarFile pgp crypto hl7",
        "it is not built in. Call a crate for it in `.process(function)`",
    ),
];

/// Advice for a call that is no step of ours. Some of Camel's options, such as `timeout`, have the
/// name of one, and get none.
pub(crate) fn step_advice(name: &str) -> Option<&'static str> {
    let plain = normalized(name);
    let advice = [STEPS, ROUTES, FORMATS].iter().find_map(|table| look_up(table, name));
    advice
        .or_else(|| option_advice(name))
        .filter(|_| steps::STEPS.iter().all(|ours| normalized(ours.name) != plain))
}

pub(crate) fn format_advice(name: &str) -> Option<&'static str> {
    look_up(FORMATS, name)
}
