//! What comes between a URI's scheme and its options.

use crate::grammar::uri::{Located, Part};
use crate::grammar::{Fault, web};
use crate::table::endpoints::{PathKind, SchemeSpec, Side};
use crate::tree::Setting;

/// Checks the path, and returns the name of the builder's constructor with the argument to pass to
/// it.
pub(super) fn check(
    spec: &SchemeSpec,
    side: Side,
    path: &Located<Vec<Part>>,
) -> Result<(&'static str, Setting), Fault> {
    let (kind, name) = split_kind(spec, path)?;
    let start = if spec.kinds.is_empty() {
        spec.scheme.to_owned()
    } else {
        format!("{}:{kind}", spec.scheme)
    };
    let written = sample(&name.value);
    let setting = match spec.path {
        PathKind::Folder => folder(&name),
        PathKind::Topic => check_topics(&written, side)
            .map_err(|problem| name.fault(problem))
            .and_then(|()| endpoint_name(&start, &name)),
        PathKind::Name => endpoint_name(&start, &name),
        PathKind::Served if matches!(name.value.first(), Some(Part::Placeholder { .. })) => {
            Ok(Setting::Parts(name.value))
        }
        PathKind::Served => web::check_served_path(&written)
            .map(|()| Setting::Parts(name.value.clone()))
            .map_err(|problem| name.fault(problem)),
        PathKind::Url => url(spec.scheme, &name, &written),
    };
    Ok((kind, setting?))
}

/// The text of `parts` with `x` in place of each placeholder and `${..}`, so that the fixed text
/// around them can be checked.
pub(super) fn sample(parts: &[Part]) -> String {
    parts.iter().map(|part| if let Part::Text(text) = part { text } else { "x" }).collect()
}

/// A source may list several topics, and have `*` in their names.
fn check_topics(written: &str, side: Side) -> Result<(), &'static str> {
    let is_legal =
        |character: char| character.is_ascii_alphanumeric() || "._-,*".contains(character);
    if !written.chars().all(is_legal) {
        Err("the name of a topic has only ASCII letters, digits, `.`, `_` and `-`")
    } else if side == Side::Sink && written.contains([',', '*']) {
        Err("a sink sends to one topic; `,` and `*` are for reading, in `from(..)`")
    } else if written.contains(',') && written.split(',').any(str::is_empty) {
        Err("expected a topic on each side of the comma")
    } else {
        Ok(())
    }
}

fn url(scheme: &str, path: &Located<Vec<Part>>, written: &str) -> Result<Setting, Fault> {
    web::check_url(written).map_err(|problem| path.fault(problem))?;
    for (index, part) in path.value.iter().enumerate() {
        if let Part::Function(_, function) = part
            && !sample(&path.value[..index]).trim_start_matches('/').contains('/')
        {
            return Err(function
                .fault("a message cannot choose the host; use a `{{placeholder}}`, or `choice`"));
        }
    }
    Ok(Setting::Parts(
        [Part::Text(format!("{scheme}:"))].into_iter().chain(path.value.clone()).collect(),
    ))
}

fn folder(path: &Located<Vec<Part>>) -> Result<Setting, Fault> {
    let mut parts = path.value.clone();
    if let Some(Part::Text(first)) = parts.first_mut()
        && first.starts_with("//")
    {
        first.drain(..2);
    }
    parts.retain(|part| *part != Part::Text(String::new()));
    match parts.as_slice() {
        [] => Err(path.fault("expected a folder, as in \"file:data/in\"")),
        [Part::Text(text)] => Ok(Setting::Text(text.clone())),
        _ => Ok(Setting::Parts(parts)),
    }
}

/// Splits a leading kind, such as `queue:`, from the rest of the path. The kind names the builder's
/// constructor, which is `new` for a scheme with no kinds.
fn split_kind(
    spec: &SchemeSpec,
    path: &Located<Vec<Part>>,
) -> Result<(&'static str, Located<Vec<Part>>), Fault> {
    let mut name = path.clone();
    if spec.kinds.is_empty() {
        return Ok(("new", name));
    }
    if let Some(Part::Text(text)) = name.value.first_mut()
        && let Some((written, rest)) = text.split_once(':')
        && let Some(kind) = spec.kinds.iter().find(|kind| **kind == written)
    {
        *text = rest.to_owned();
        name.range.start += kind.len() + 1;
        name.value.retain(|part| *part != Part::Text(String::new()));
        return Ok((kind, name));
    }
    let forms: Vec<String> =
        spec.kinds.iter().map(|kind| format!("\"{}:{kind}:NAME\"", spec.scheme)).collect();
    Err(path.fault(format!("expected {}", forms.join(" or "))))
}

fn endpoint_name(scheme: &str, path: &Located<Vec<Part>>) -> Result<Setting, Fault> {
    let is_invalid = |character: char| {
        character.is_whitespace() || character.is_control() || "{}&=?".contains(character)
    };
    match path.value.as_slice() {
        [] => Err(path.fault(format!("expected a name, as in \"{scheme}:orders\""))),
        [Part::Text(text), ..] if text.starts_with("//") => Err(path.fault(format!("leave out the `//`: \"{scheme}:{}\"", &text[2..]))),
        parts if parts.iter().any(|part| matches!(part, Part::Text(text) if text.contains(is_invalid))) => {
            Err(path.fault("a name cannot hold a space or any of `{ } & = ?`; options start with `?`, and a placeholder is `{{name}}`"))
        }
        [Part::Text(text)] => Ok(Setting::Text(text.clone())),
        parts => Ok(Setting::Parts(parts.to_vec())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_source_may_have_several_topics() {
        for topics in ["a,b", "shop.*.orders", "a,b-*"] {
            assert_eq!(check_topics(topics, Side::Source), Ok(()));
            assert!(check_topics(topics, Side::Sink).unwrap_err().contains("one topic"));
        }
        for topics in ["a,", ",a", "a,,b", "a, b", "^a"] {
            assert!(check_topics(topics, Side::Source).is_err(), "{topics}");
        }
    }
}
