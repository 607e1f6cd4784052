//! An option of a URI that follows the wrong separator, and so is part of the text before it.

use super::reads::Uri;
use crate::check::finding::Finding;
use crate::grammar::uri::{self, Located, Part};
use crate::tree::Step;

pub(super) fn find(step: &Step) -> Vec<Finding> {
    let finding =
        |uri: Uri<'_>| Some(Finding { span: uri.span, name: "plain_text", message: in_uri(uri)? });
    Uri::all_of(step).filter_map(finding).collect()
}

fn in_uri(uri: Uri<'_>) -> Option<String> {
    let parsed = uri::parse(uri.written).ok()?;
    if let Some(run_on) = option_in(uri, &parsed.path, &['&']) {
        return Some(format!(
            "`{run_on}` is part of the name before it, not an option. Write `?` before the first option, and `&` before each other"
        ));
    }
    parsed.options.iter().find_map(|(name, value)| {
        let written = uri.written.get(value.range.clone())?;
        // A value for a server may be a URL with a query of its own, or a list such as a cookie.
        let separators: &[char] = match name.value.contains('.') {
            true if written.contains('/') => &[],
            true => &['?'],
            false if name.value == "selector" && written.contains('\'') => &[],
            false if uri.spec.scheme == "sql" && written.contains(' ') => &['?'],
            false => &['?', ';', ','],
        };
        let run_on = option_in(uri, value, separators)?;
        Some(format!(
            "`{run_on}` is part of the value of `{}`, not an option. Write `&` between options",
            name.value
        ))
    })
}

/// The first `?name=` or the like in `text` that names an option which the URI could still take.
fn option_in<'t>(uri: Uri<'t>, text: &Located<Vec<Part>>, separators: &[char]) -> Option<&'t str> {
    let is_option = |name: &str| {
        uri.spec.options.iter().any(|(known, ..)| {
            if known.ends_with('.') {
                name.starts_with(known)
            } else {
                name == *known && uri.option(name).is_none()
            }
        })
    };
    let is_outside_braces = |found: &str| {
        text.value.iter().any(|part| matches!(part, Part::Text(text) if text.contains(found)))
    };
    // The search is in the text as it is written, since a `%3F` is a `?` on purpose.
    let written = uri.written.get(text.range.clone())?;
    written.match_indices(separators).find_map(|(start, _)| {
        let (name, _) = written[start + 1..].split_once('=')?;
        let found = &written[start..start + name.len() + 2];
        (is_option(name) && is_outside_braces(found)).then_some(found)
    })
}
