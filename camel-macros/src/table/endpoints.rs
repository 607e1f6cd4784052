//! Every URI scheme. A URI expands to `Builder::new(path).option(value)..`.

use super::steps::{LEVELS, Words};

pub(crate) struct SchemeSpec {
    pub(crate) scheme: &'static str,
    /// Its type in the runtime's `endpoint` module.
    pub(crate) builder: &'static str,
    pub(crate) is_source: bool,
    pub(crate) options: &'static [(&'static str, OptionKind)],
}

#[derive(Clone, Copy)]
pub(crate) enum OptionKind {
    /// From one up to this.
    Count(usize),
    Flag,
    /// Written in lower case.
    Word(&'static Words),
}

pub(crate) const SCHEMES: &[SchemeSpec] = &[
    SchemeSpec { scheme: "direct", builder: "Direct", is_source: true, options: &[] },
    SchemeSpec {
        scheme: "seda",
        builder: "Seda",
        is_source: true,
        options: &[("size", OptionKind::Count(100_000_000))],
    },
    SchemeSpec { scheme: "mock", builder: "Mock", is_source: false, options: &[] },
    SchemeSpec {
        scheme: "log",
        builder: "Log",
        is_source: false,
        options: &[
            ("level", OptionKind::Word(&LEVELS)),
            ("show_body", OptionKind::Flag),
            ("show_headers", OptionKind::Flag),
        ],
    },
];
