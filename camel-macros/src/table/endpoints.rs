//! Every URI scheme. A URI expands to `Builder::new(path).option(value)..`.

use super::effects::Origin;
use super::steps::{LEVELS, Words};
use crate::flow::rules::built_in::{self, Given};
use crate::flow::rules::outline::Answer;
#[cfg(feature = "cron")]
use crate::grammar::schedule;
use crate::grammar::{paths, web};

/// Names a check that needs a feature's crates. With the feature off the check accepts anything,
/// which is safe because the scheme has been refused by then.
macro_rules! with_feature {
    ($feature:literal, $check:path) => {{
        #[cfg(feature = $feature)]
        let check = $check;
        #[cfg(not(feature = $feature))]
        let check = |_: &str| Ok(());
        check
    }};
}

pub(crate) struct SchemeSpec {
    pub(crate) scheme: &'static str,
    /// The name of the builder type in the runtime's `endpoint` module.
    pub(crate) builder: &'static str,
    /// The cargo feature that the scheme needs, if that feature is off.
    pub(crate) missing_feature: Option<&'static str>,
    /// Kinds of destination, such as `queue` and `topic`. If there are any, the path starts with
    /// one, which also names the builder's constructor.
    pub(crate) kinds: &'static [&'static str],
    pub(crate) side: Side,
    pub(crate) reach: Reach,
    /// An option that the source requires, written as `name=example`.
    pub(crate) required: Option<&'static str>,
    pub(crate) path: PathKind,
    /// Each option's name, kind and side. A name that ends with a dot, such as `query.`, is a
    /// prefix that the user completes.
    pub(crate) options: &'static [(&'static str, OptionKind, Side)],
    pub(crate) origin: Origin,
    /// The headers that it sets as a source.
    pub(crate) gives: Given,
    /// What it does to the message as a sink.
    pub(crate) answer: Answer,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PathKind {
    Name,
    Folder,
    Topic,
    /// A path that the HTTP server serves, such as `/hooks/{name}`.
    Served,
    /// The rest of a URL, `//host/path`.
    Url,
}

/// Whether an endpoint is outside the process, and how it redelivers. Hazards depend on this.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    Process,
    /// Outside the process. As a source it redelivers, but a message that fails does not block it.
    Outside,
    /// A queue that redelivers a failed message for ever.
    Queue,
    /// A broker's queue or topic. As a sink, its path may hold `${..}`.
    Broker,
}

#[derive(Clone, Copy)]
pub(crate) enum OptionKind {
    /// A whole number from one up to this maximum.
    Count(usize),
    Flag,
    Text,
    /// Text that the function accepts.
    Checked(fn(&str) -> Result<(), String>),
    /// Text that the function accepts, and that may hold `${..}`. The function sees `x` in place of
    /// each.
    Template(fn(&str) -> Result<(), String>),
    Size,
    Duration,
    /// A duration longer than zero.
    Period,
    /// One of these words, which a URI writes in lower case.
    Word(&'static Words),
}

/// What an option is for, or what an endpoint is used as.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Source,
    Sink,
    Either,
}

const ACK_MODES: Words =
    Words { what: "mode", runtime_type: "AckMode", names: &["Manual", "Auto"] };

const ORDERS: Words = Words { what: "order", runtime_type: "SortBy", names: &["Name", "Modified"] };
const IF_EXISTS: Words = Words {
    what: "choice",
    runtime_type: "IfExists",
    names: &["Overwrite", "Append", "Fail", "Ignore"],
};

const START_AT: Words =
    Words { what: "place", runtime_type: "StartAt", names: &["Earliest", "Latest"] };
const QUEUE_TYPES: Words =
    Words { what: "type", runtime_type: "QueueType", names: &["Classic", "Quorum"] };
const EXCHANGE_TYPES: Words =
    Words { what: "type", runtime_type: "ExchangeType", names: &["Direct", "Topic", "Fanout"] };
pub(crate) const METHODS: Words = Words {
    what: "method",
    runtime_type: "HttpMethod",
    names: &["Post", "Get", "Put", "Patch", "Delete", "Head", "Options"],
};
const SERVED_METHODS: Words = Words {
    names: &["Post", "Get", "Put", "Patch", "Delete", "Head", "Options", "Any"],
    ..METHODS
};

const HEADERS: (&str, OptionKind, Side) =
    ("headers", OptionKind::Checked(web::check_header_list), Side::Sink);
const CHARSET: OptionKind = OptionKind::Checked(web::check_charset);
const STATUSES: OptionKind = OptionKind::Checked(web::check_statuses);

pub(crate) const HTTP_SINK: SchemeSpec = SchemeSpec {
    missing_feature: if cfg!(feature = "http") { None } else { Some("http") },
    reach: Reach::Outside,
    path: PathKind::Url,
    answer: Answer::Response,
    options: &[
        ("connection", OptionKind::Text, Side::Sink),
        ("method", OptionKind::Word(&METHODS), Side::Sink),
        ("timeout", OptionKind::Period, Side::Sink),
        ("max_response", OptionKind::Size, Side::Sink),
        ("decompress", OptionKind::Flag, Side::Sink),
        ("charset", CHARSET, Side::Sink),
        ("follow_redirects", OptionKind::Flag, Side::Sink),
        ("accept_status", STATUSES, Side::Sink),
        ("retry_status", STATUSES, Side::Sink),
        ("outage_status", STATUSES, Side::Sink),
        HEADERS,
        ("query.", OptionKind::Template(|_| Ok(())), Side::Sink),
        ("header.", OptionKind::Template(web::check_header_value), Side::Sink),
    ],
    ..in_process("http", "HttpSink", Side::Sink)
};

const fn in_process(scheme: &'static str, builder: &'static str, side: Side) -> SchemeSpec {
    SchemeSpec {
        scheme,
        builder,
        missing_feature: None,
        kinds: &[],
        side,
        reach: Reach::Process,
        required: None,
        path: PathKind::Name,
        options: &[],
        origin: Origin::Program,
        gives: built_in::NOTHING,
        answer: Answer::Unchanged,
    }
}

pub(crate) const SCHEMES: &[SchemeSpec] = &[
    SchemeSpec {
        origin: Origin::Route,
        answer: Answer::Unknown,
        ..in_process("direct", "Direct", Side::Either)
    },
    SchemeSpec {
        options: &[("size", OptionKind::Count(100_000_000), Side::Either)],
        origin: Origin::Route,
        ..in_process("seda", "Seda", Side::Either)
    },
    // A test can give a mock any reply.
    SchemeSpec { answer: Answer::Unknown, ..in_process("mock", "Mock", Side::Sink) },
    SchemeSpec {
        options: &[
            ("level", OptionKind::Word(&LEVELS), Side::Either),
            ("show_body", OptionKind::Flag, Side::Either),
            ("show_headers", OptionKind::Flag, Side::Either),
        ],
        answer: Answer::Logged,
        ..in_process("log", "Log", Side::Sink)
    },
    SchemeSpec {
        options: &[
            ("period", OptionKind::Period, Side::Source),
            ("delay", OptionKind::Duration, Side::Source),
            ("fixed_rate", OptionKind::Flag, Side::Source),
            ("repeat_count", OptionKind::Count(1_000_000_000), Side::Source),
        ],
        origin: Origin::Source,
        gives: built_in::SCHEDULE,
        ..in_process("timer", "Timer", Side::Source)
    },
    SchemeSpec {
        required: Some("schedule=0 9 * * MON-FRI"),
        options: &[
            (
                "schedule",
                OptionKind::Checked(with_feature!("cron", schedule::check_schedule)),
                Side::Source,
            ),
            (
                "time_zone",
                OptionKind::Checked(with_feature!("cron", schedule::check_time_zone)),
                Side::Source,
            ),
        ],
        missing_feature: if cfg!(feature = "cron") { None } else { Some("cron") },
        origin: Origin::Source,
        gives: built_in::SCHEDULE,
        ..in_process("cron", "Cron", Side::Source)
    },
    SchemeSpec {
        reach: Reach::Outside,
        missing_feature: if cfg!(feature = "file") { None } else { Some("file") },
        path: PathKind::Folder,
        options: &[
            (
                "include",
                OptionKind::Checked(with_feature!("file", paths::check_globs)),
                Side::Source,
            ),
            (
                "exclude",
                OptionKind::Checked(with_feature!("file", paths::check_globs)),
                Side::Source,
            ),
            ("recursive", OptionKind::Flag, Side::Source),
            ("sort_by", OptionKind::Word(&ORDERS), Side::Source),
            ("poll", OptionKind::Period, Side::Source),
            ("stable_for", OptionKind::Duration, Side::Source),
            ("ready_suffix", OptionKind::Text, Side::Source),
            ("delete", OptionKind::Flag, Side::Source),
            ("move_to", OptionKind::Text, Side::Source),
            ("move_failed", OptionKind::Text, Side::Source),
            ("prefetch", OptionKind::Count(50_000), Side::Source),
            ("max_body", OptionKind::Size, Side::Source),
            ("max_unpacked", OptionKind::Size, Side::Source),
            ("charset", CHARSET, Side::Source),
            ("file_name", OptionKind::Template(paths::check_file_name), Side::Sink),
            ("if_exists", OptionKind::Word(&IF_EXISTS), Side::Sink),
        ],
        origin: Origin::Source,
        gives: built_in::FILE,
        ..in_process("file", "File", Side::Either)
    },
    SchemeSpec {
        missing_feature: if cfg!(feature = "jms") { None } else { Some("jms") },
        kinds: &["queue", "topic"],
        reach: Reach::Broker,
        options: &[
            ("connection", OptionKind::Text, Side::Either),
            ("ack", OptionKind::Word(&ACK_MODES), Side::Source),
            ("prefetch", OptionKind::Count(50_000), Side::Source),
            ("redelivery_delay", OptionKind::Duration, Side::Source),
            ("selector", OptionKind::Text, Side::Source),
            ("durable", OptionKind::Text, Side::Source),
            ("persistent", OptionKind::Flag, Side::Sink),
            ("delivery_delay", OptionKind::Duration, Side::Sink),
            ("time_to_live", OptionKind::Duration, Side::Sink),
            HEADERS,
        ],
        gives: built_in::JMS,
        ..in_process("jms", "Jms", Side::Either)
    },
    SchemeSpec {
        missing_feature: if cfg!(feature = "kafka") { None } else { Some("kafka") },
        reach: Reach::Broker,
        path: PathKind::Topic,
        required: Some("group=billing"),
        options: &[
            ("connection", OptionKind::Text, Side::Either),
            ("group", OptionKind::Text, Side::Source),
            ("start_at", OptionKind::Word(&START_AT), Side::Source),
            ("exactly_once", OptionKind::Flag, Side::Source),
            ("ack", OptionKind::Word(&ACK_MODES), Side::Source),
            ("prefetch", OptionKind::Count(50_000), Side::Source),
            ("redelivery_delay", OptionKind::Duration, Side::Source),
            ("key", OptionKind::Template(paths::check_any_text), Side::Sink),
            HEADERS,
        ],
        gives: built_in::KAFKA,
        ..in_process("kafka", "Kafka", Side::Either)
    },
    SchemeSpec {
        missing_feature: if cfg!(feature = "rabbitmq") { None } else { Some("rabbitmq") },
        kinds: &["queue", "exchange"],
        reach: Reach::Broker,
        options: &[
            ("connection", OptionKind::Text, Side::Either),
            ("ack", OptionKind::Word(&ACK_MODES), Side::Source),
            ("prefetch", OptionKind::Count(50_000), Side::Source),
            ("redelivery_delay", OptionKind::Duration, Side::Source),
            ("declare", OptionKind::Word(&QUEUE_TYPES), Side::Either),
            ("argument.", OptionKind::Text, Side::Either),
            ("bind", OptionKind::Text, Side::Source),
            ("binding_keys", OptionKind::Text, Side::Source),
            ("exchange_type", OptionKind::Word(&EXCHANGE_TYPES), Side::Either),
            ("routing_key", OptionKind::Template(paths::check_routing_key), Side::Sink),
            ("persistent", OptionKind::Flag, Side::Sink),
            HEADERS,
        ],
        gives: built_in::RABBITMQ,
        ..in_process("rabbitmq", "Rabbitmq", Side::Either)
    },
    SchemeSpec {
        path: PathKind::Served,
        builder: "HttpSource",
        side: Side::Source,
        options: &[
            ("connection", OptionKind::Text, Side::Source),
            ("method", OptionKind::Word(&SERVED_METHODS), Side::Source),
            ("max_body", OptionKind::Size, Side::Source),
            ("decompress", OptionKind::Flag, Side::Source),
            ("charset", CHARSET, Side::Source),
            ("read_timeout", OptionKind::Period, Side::Source),
            ("max_pending", OptionKind::Count(1_000_000), Side::Source),
            ("max_wait", OptionKind::Duration, Side::Source),
            ("secret_headers", OptionKind::Text, Side::Source),
            ("idempotency_scope", OptionKind::Template(paths::check_any_text), Side::Source),
            ("idempotency_keys", OptionKind::Text, Side::Source),
            ("idempotency_responses", OptionKind::Text, Side::Source),
        ],
        origin: Origin::Client,
        gives: built_in::HTTP,
        ..HTTP_SINK
    },
    HTTP_SINK,
    SchemeSpec { scheme: "https", ..HTTP_SINK },
    SchemeSpec {
        missing_feature: if cfg!(feature = "postgres") { None } else { Some("postgres") },
        reach: Reach::Queue,
        options: &[
            ("connection", OptionKind::Text, Side::Either),
            ("prefetch", OptionKind::Count(50_000), Side::Source),
            ("poll", OptionKind::Period, Side::Source),
            ("lease", OptionKind::Period, Side::Source),
            ("redelivery_delay", OptionKind::Duration, Side::Source),
            ("key", OptionKind::Template(paths::check_any_text), Side::Sink),
            HEADERS,
        ],
        gives: built_in::OUTBOX,
        ..in_process("outbox", "Outbox", Side::Either)
    },
    SchemeSpec {
        missing_feature: if cfg!(feature = "object-store") { None } else { Some("object-store") },
        reach: Reach::Outside,
        options: &[
            ("connection", OptionKind::Text, Side::Either),
            ("key", OptionKind::Template(paths::check_object_key), Side::Sink),
        ],
        ..in_process("s3", "S3", Side::Sink)
    },
];

/// The `prefetch` of a source that has that option and does not give it. The builders in the runtime
/// have the same numbers.
pub(crate) fn default_prefetch(source: &SchemeSpec) -> usize {
    if source.scheme == "kafka" { 500 } else { 100 }
}
