//! Every URI scheme. A URI expands to `Builder::new(path).option(value)..`.

use super::steps::{LEVELS, Words};
use crate::grammar::{paths, schedule};

pub(crate) struct SchemeSpec {
    pub(crate) scheme: &'static str,
    /// Its type in the runtime's `endpoint` module.
    pub(crate) builder: &'static str,
    /// The cargo feature that it needs, if that is off.
    pub(crate) missing_feature: Option<&'static str>,
    /// If there are any, the path starts with one, which is also the builder's constructor.
    pub(crate) kinds: &'static [&'static str],
    pub(crate) side: Side,
    pub(crate) reach: Reach,
    /// An option that it cannot do without, as it might be written.
    pub(crate) required: Option<&'static str>,
    pub(crate) options: &'static [(&'static str, OptionKind, Side)],
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    Process,
    /// Its path is a folder's. Its source redelivers, and sets a failed message aside by itself.
    Folder,
    /// Anything else that only takes messages.
    Store,
    /// It redelivers a failed message for ever.
    Queue,
    /// A queue or topic. Its sink's path may hold `${..}`.
    Broker,
}

#[derive(Clone, Copy)]
pub(crate) enum OptionKind {
    /// From one up to this.
    Count(usize),
    Flag,
    Text,
    /// Text that this accepts.
    Checked(fn(&str) -> Result<(), String>),
    /// The same, and it may hold `${..}`, for each of which the check sees a letter.
    Template(fn(&str) -> Result<(), String>),
    Size,
    Duration,
    /// Longer than zero.
    Period,
    /// Written in lower case.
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

const fn inside(scheme: &'static str, builder: &'static str, side: Side) -> SchemeSpec {
    SchemeSpec {
        scheme,
        builder,
        missing_feature: None,
        kinds: &[],
        side,
        reach: Reach::Process,
        required: None,
        options: &[],
    }
}

pub(crate) const SCHEMES: &[SchemeSpec] = &[
    inside("direct", "Direct", Side::Either),
    SchemeSpec {
        options: &[("size", OptionKind::Count(100_000_000), Side::Either)],
        ..inside("seda", "Seda", Side::Either)
    },
    inside("mock", "Mock", Side::Sink),
    SchemeSpec {
        options: &[
            ("level", OptionKind::Word(&LEVELS), Side::Either),
            ("show_body", OptionKind::Flag, Side::Either),
            ("show_headers", OptionKind::Flag, Side::Either),
        ],
        ..inside("log", "Log", Side::Sink)
    },
    SchemeSpec {
        options: &[
            ("period", OptionKind::Period, Side::Source),
            ("delay", OptionKind::Duration, Side::Source),
            ("fixed_rate", OptionKind::Flag, Side::Source),
            ("repeat_count", OptionKind::Count(1_000_000_000), Side::Source),
        ],
        ..inside("timer", "Timer", Side::Source)
    },
    SchemeSpec {
        required: Some("schedule=0 9 * * MON-FRI"),
        options: &[
            ("schedule", OptionKind::Checked(schedule::check_schedule), Side::Source),
            ("time_zone", OptionKind::Checked(schedule::check_time_zone), Side::Source),
        ],
        ..inside("cron", "Cron", Side::Source)
    },
    SchemeSpec {
        reach: Reach::Folder,
        options: &[
            ("include", OptionKind::Checked(paths::check_globs), Side::Source),
            ("exclude", OptionKind::Checked(paths::check_globs), Side::Source),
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
            ("file_name", OptionKind::Template(paths::check_file_name), Side::Sink),
            ("if_exists", OptionKind::Word(&IF_EXISTS), Side::Sink),
        ],
        ..inside("file", "File", Side::Either)
    },
    SchemeSpec {
        scheme: "jms",
        builder: "Jms",
        missing_feature: if cfg!(feature = "jms") { None } else { Some("jms") },
        kinds: &["queue", "topic"],
        side: Side::Either,
        reach: Reach::Broker,
        required: None,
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
        ],
    },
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
        ],
        ..inside("outbox", "Outbox", Side::Either)
    },
    SchemeSpec {
        missing_feature: if cfg!(feature = "object-store") { None } else { Some("object-store") },
        reach: Reach::Store,
        options: &[
            ("connection", OptionKind::Text, Side::Either),
            ("key", OptionKind::Template(paths::check_object_key), Side::Sink),
        ],
        ..inside("s3", "S3", Side::Sink)
    },
];
