//! Regexes, and the patterns that select headers.

use super::{Cursor, Fault, Parsed, is_property_name};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Pattern {
    Exact(String),
    Prefix(String),
    /// A regex with its anchors and flags, as the runtime will build it.
    Regex(String),
}

pub(crate) fn parse(text: &str) -> Parsed<Pattern> {
    Ok(header_pattern(Cursor::new(text))?)
}

pub(super) fn header_pattern(pattern: Cursor<'_>) -> Result<Pattern, Fault> {
    let text = pattern.text;
    if text.is_empty() {
        return Err(
            pattern.fault("expected a pattern: a header's name, a prefix and `*`, or a regex")
        );
    }
    if is_property_name(text) {
        return Ok(Pattern::Exact(text.to_owned()));
    }
    // Whoever writes `foo.*` means the regex, not the prefix "foo.".
    let is_prefix =
        |stem: &&str| stem.is_empty() || (is_property_name(stem) && !stem.ends_with('.'));
    if let Some(prefix) = text.strip_suffix('*').filter(is_prefix) {
        return Ok(Pattern::Prefix(prefix.to_owned()));
    }
    if text.starts_with('*') {
        return Err(pattern.fault(format!(
            "`*` is a wildcard only at the end of a name; did you mean the regex `{}`?",
            text.replace(".*", "*").replace('*', ".*")
        )));
    }
    whole_match(pattern, "i").map(Pattern::Regex)
}

/// Checks a regex with the engine that will run it, and anchors it at both ends.
pub(super) fn whole_match(regex: Cursor<'_>, flags: &str) -> Result<String, Fault> {
    // Parse the regex before adding the anchors, since their group would balance `a)(b`.
    if let Err(error) = regex_syntax::parse(regex.text) {
        let (problem, span) = match &error {
            regex_syntax::Error::Parse(error) => (error.kind().to_string(), error.span()),
            regex_syntax::Error::Translate(error) => (error.kind().to_string(), error.span()),
            other => return Err(regex.fault(format!("invalid regex: {other}"))),
        };
        let range = regex.start + span.start.offset..regex.start + span.end.offset;
        return Err(Fault::new(range, format!("invalid regex: {problem}")));
    }
    let anchored = format!(r"\A(?{flags}:{})\z", regex.text);
    match regex::Regex::new(&anchored) {
        Ok(_) => Ok(anchored),
        Err(regex::Error::CompiledTooBig(_)) => {
            Err(regex.fault("invalid regex: it is too large to compile"))
        }
        Err(_) => {
            Err(regex.fault("invalid regex: it cannot be anchored; does it end in a comment?"))
        }
    }
}
