//! The names of topics, and the ones that a source reads.

use std::collections::BTreeSet;

use rdkafka::metadata::{Metadata, MetadataTopic};
use regex::RegexSet;

use crate::{BoxError, CamelError};

/// A source's list of topics. Patterns are matched here and not by the client or the broker, which
/// each have a dialect of their own.
#[derive(Clone)]
pub(super) struct Topics {
    /// The topics that are named in full, and so must exist.
    pub(super) named: BTreeSet<String>,
    patterns: RegexSet,
}

impl Topics {
    pub(super) fn parse(list: &str) -> Result<Self, BoxError> {
        let mut named = BTreeSet::new();
        let mut patterns = Vec::new();
        for name in list.split(',') {
            check_topic(&name.replace('*', "x"))?;
            if name.contains('*') {
                patterns.push(format!("^{}$", name.replace('.', r"\.").replace('*', ".*")));
            } else {
                named.insert(name.to_owned());
            }
        }
        Ok(Self { named, patterns: RegexSet::new(patterns)? })
    }

    pub(super) fn has_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// The topics that only a pattern selects. Kafka's own topics, which start with `__`, never match.
    pub(super) fn matches<'a>(&self, all: &'a Metadata) -> impl Iterator<Item = &'a MetadataTopic> {
        all.topics().iter().filter(|topic| {
            let name = topic.name();
            !name.starts_with("__") && !self.named.contains(name) && self.patterns.is_match(name)
        })
    }
}

/// Checks a topic's name. Without this the client would take a name that starts with `^` as a
/// pattern.
pub(super) fn check_topic(name: &str) -> Result<(), CamelError> {
    let is_legal = |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
    if (1..=249).contains(&name.len()) && name.chars().all(is_legal) {
        return Ok(());
    }
    Err(CamelError::InvalidMessage(
        "the name of a topic is 1 to 249 ASCII letters, digits, `.`, `_` and `-`".into(),
    ))
}
