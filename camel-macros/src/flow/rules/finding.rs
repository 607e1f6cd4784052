//! What the rules report.

use super::outline::{Outline, Site};

#[derive(Debug)]
pub(crate) struct Finding {
    pub(crate) place: Place,
    /// The word with which `allow` accepts it.
    pub(crate) word: &'static str,
    /// What is wrong, and the cure. It has no full stop, because advice about `allow` is appended.
    pub(crate) message: String,
    /// Whether it is in a step that may be written for other callers too, for whose messages it is
    /// right. It is then a mistake only if no message passes the same check there.
    #[allow(dead_code, reason = "the macro sees each step with one caller")]
    pub(crate) may_suit_others: bool,
}

/// What one check has looked at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    /// The index of the route in the program.
    pub(crate) route: usize,
    pub(crate) at: Site,
    /// What was checked, such as a header or the body.
    pub(crate) subject: String,
}

/// Keeps the first finding of each mistake. A wrong name is one mistake, however often it is used.
pub(crate) fn without_repeats(findings: Vec<Finding>) -> Vec<Finding> {
    let mut kept: Vec<Finding> = Vec::new();
    for finding in findings {
        let Place { route, at, subject } = &finding.place;
        let is_same = |earlier: &Finding| {
            (earlier.word, earlier.place.route) == (finding.word, *route)
                && earlier.place.subject == *subject
                && (earlier.place.at == *at || finding.word.ends_with("_name"))
        };
        if !kept.iter().any(is_same) {
            kept.push(finding);
        }
    }
    kept
}

/// Whether one of the routes and fragments around a step allows `word`, or has had its warning.
pub(super) fn is_settled(word: &str, around: &[&Outline]) -> bool {
    let mut words = around.iter().flat_map(|it| it.allowed.iter().chain(&it.reported));
    words.any(|settled| settled == word)
}
