//! Every URI scheme. A URI expands to `Builder::new(path).option(value)..`.

use super::steps::{LEVELS, Words};

pub(crate) struct SchemeSpec {
    pub(crate) scheme: &'static str,
    /// Its type in the runtime's `endpoint` module.
    pub(crate) builder: &'static str,
    /// The cargo feature that it needs, if that is off.
    pub(crate) missing_feature: Option<&'static str>,
    /// If there are any, the path starts with one, which is also the builder's constructor.
    pub(crate) kinds: &'static [&'static str],
    pub(crate) is_source: bool,
    /// Whether it is a queue or topic outside the process. Its sink's path may hold `${..}`.
    pub(crate) is_broker: bool,
    pub(crate) options: &'static [(&'static str, OptionKind, Side)],
}

#[derive(Clone, Copy)]
pub(crate) enum OptionKind {
    /// From one up to this.
    Count(usize),
    Flag,
    Text,
    Duration,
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

const fn inside(scheme: &'static str, builder: &'static str, is_source: bool) -> SchemeSpec {
    SchemeSpec {
        scheme,
        builder,
        missing_feature: None,
        kinds: &[],
        is_source,
        is_broker: false,
        options: &[],
    }
}

pub(crate) const SCHEMES: &[SchemeSpec] = &[
    inside("direct", "Direct", true),
    SchemeSpec {
        options: &[("size", OptionKind::Count(100_000_000), Side::Either)],
        ..inside("seda", "Seda", true)
    },
    inside("mock", "Mock", false),
    SchemeSpec {
        options: &[
            ("level", OptionKind::Word(&LEVELS), Side::Either),
            ("show_body", OptionKind::Flag, Side::Either),
            ("show_headers", OptionKind::Flag, Side::Either),
        ],
        ..inside("log", "Log", false)
    },
    SchemeSpec {
        scheme: "jms",
        builder: "Jms",
        missing_feature: if cfg!(feature = "jms") { None } else { Some("jms") },
        kinds: &["queue", "topic"],
        is_source: true,
        is_broker: true,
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
];
