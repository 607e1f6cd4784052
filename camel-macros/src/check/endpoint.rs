//! Endpoints: a URI against the table of schemes, or a Rust value.

use proc_macro2::{Span, TokenStream};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Expr, Lit, Token};

use super::literal::{literal, string};
use super::{endpoint_path, endpoint_rules};
use crate::diagnostics::{Diagnostics, refuse};
use crate::grammar::uri::{self, Located, Part, Uri};
use crate::grammar::{Fault, Parsed, duration, size, web};
use crate::suggest::{advice, normalized};
use crate::table::endpoints::{OptionKind, PathKind, Reach, SCHEMES, SchemeSpec, Side};
use crate::table::java;
use crate::tree::{Endpoint, Setting};

pub(super) fn check(expr: Expr, side: Side, diagnostics: &mut Diagnostics) -> Option<Endpoint> {
    match literal(&expr) {
        None => Some(Endpoint::Value(expr)),
        Some(Lit::Str(text)) => {
            diagnostics.parse(text, |written| resolve(written, side, text.span()))
        }
        Some(_) => refuse(&expr, "expected a URI, such as \"direct:orders\"", diagnostics),
    }
}

pub(super) fn list(expr: &Expr, diagnostics: &mut Diagnostics) -> Option<Vec<Endpoint>> {
    match expr {
        Expr::Array(list) if !list.elems.is_empty() => {
            let checked: Vec<_> = list
                .elems
                .iter()
                .map(|item| check(item.clone(), Side::Sink, diagnostics))
                .collect();
            checked.into_iter().collect()
        }
        _ => refuse(
            expr,
            "expected the endpoints that a message may name, as in `[\"direct:a\", \"direct:b\"]`",
            diagnostics,
        ),
    }
}

fn resolve(written: &str, side: Side, span: Span) -> Parsed<Endpoint> {
    let uri = &uri::parse(written)?;
    let scheme = uri.scheme.value.as_str();
    // The table has two entries for `http:`, a source and a sink. For `endpoint!`, which could be
    // either, a path that starts with `//` selects the sink.
    let is_url = endpoint_path::sample(&uri.path.value).starts_with("//");
    let wanted =
        if side == Side::Either { if is_url { Side::Sink } else { Side::Source } } else { side };
    let Some(spec) =
        SCHEMES.iter().filter(|spec| spec.scheme == scheme).max_by_key(|spec| spec.side == wanted)
    else {
        if let Some(advice) = java::scheme_advice(scheme) {
            return Err(uri
                .scheme
                .fault(format!("there is no scheme `{scheme}`: {advice}"))
                .into());
        }
        let schemes =
            SCHEMES.iter().filter(|spec| spec.path != PathKind::Served).map(|spec| spec.scheme);
        return Err(uri
            .scheme
            .fault(format!("unknown scheme `{scheme}`; {}", advice(scheme, schemes)))
            .into());
    };
    if let Some(feature) = spec.missing_feature {
        let advice = format!(
            "`{scheme}:` needs the cargo feature `{feature}`: add `features = [\"{feature}\"]` to camel-runtime in Cargo.toml"
        );
        return Err(uri.scheme.fault(advice).into());
    }
    let mut faults = misplaced_functions(uri, spec, side);
    let misuse = match (spec.side, side) {
        (Side::Sink, Side::Source) => Some("sent to, but not read from"),
        (Side::Source, Side::Sink) => Some("read from, but not sent to"),
        _ => None,
    };
    if let Some(misuse) = misuse {
        return Err(uri.scheme.fault(format!("`{scheme}:` can be {misuse}")).into());
    }
    let path = endpoint_path::check(spec, side, &uri.path).map_err(|fault| faults.push(fault)).ok();
    let mut options = Vec::new();
    for (index, (name, value)) in uri.options.iter().enumerate() {
        if !name.value.starts_with("query.")
            && uri.options[..index].iter().any(|(earlier, _)| earlier.value == name.value)
        {
            faults.push(name.fault(format!("`{}` is given twice; remove one", name.value)));
            continue;
        }
        if name.value == "durable" && matches!(path, Some(("queue", _))) {
            faults.push(name.fault("`durable` is for a topic; a queue always keeps its messages"));
            continue;
        }
        options.extend(option(spec, side, name, value).map_err(|fault| faults.push(fault)));
    }
    if let Some(path) = path.as_ref().filter(|_| faults.is_empty()) {
        faults.extend(
            endpoint_rules::conflict(spec, side, path, &options)
                .map(|problem| uri.scheme.fault(problem)),
        );
    }
    match path {
        Some((constructor, path)) if faults.is_empty() => {
            let options =
                options.into_iter().map(|(name, value)| (name, verbatim(value))).collect();
            let written = written.to_owned();
            Ok(Endpoint::Uri { spec, span, written, constructor, path: verbatim(path), options })
        }
        _ => Err(faults),
    }
}

/// A builder refuses plain text that has `${..}` or `{{..}}`. In a URI only `%` escapes can spell
/// such text, so it is meant as it stands, and reaches the builder as a part.
fn verbatim(setting: Setting) -> Setting {
    match setting {
        Setting::Text(text) if text.contains("${") || text.contains("{{") => {
            Setting::Parts(vec![Part::Text(text)])
        }
        Setting::Named(name, value) => Setting::Named(name, Box::new(verbatim(*value))),
        other => other,
    }
}

/// Checks the input of `template!`.
pub(crate) fn template(tokens: TokenStream, diagnostics: &mut Diagnostics) -> Setting {
    let parser = Punctuated::<Expr, Token![,]>::parse_terminated;
    let arguments = Parser::parse2(parser, tokens.clone()).unwrap_or_default();
    let parts = match arguments.first().filter(|_| arguments.len() == 1) {
        Some(text) => string(text, "a template", diagnostics)
            .and_then(|text| diagnostics.parse(text, uri::parse_template)),
        None => refuse(
            tokens,
            "expected one string, as in `template!(\"${header.id}.txt\")`",
            diagnostics,
        ),
    };
    Setting::Parts(parts.unwrap_or_default())
}

fn misplaced_functions(uri: &Uri, spec: &SchemeSpec, side: Side) -> Vec<Fault> {
    const FIXED: &str = "this is fixed when the route starts, so it cannot hold `${..}`; use `choice` to pick an endpoint for each message, or a `{{placeholder}}` for a setting";
    let path = Some(&uri.path).filter(|_| {
        spec.path != PathKind::Url && (spec.reach != Reach::Broker || side == Side::Source)
    });
    // An unknown option has an error of its own.
    let is_fixed = |name: &str| {
        spec.options.iter().any(|(known, kind, _)| {
            (*known == name || own_name(known, name).is_some())
                && !matches!(kind, OptionKind::Template(_))
        })
    };
    let parts = path
        .into_iter()
        .chain(uri.options.iter().filter(|(name, _)| is_fixed(&name.value)).map(|(_, value)| value))
        .flat_map(|parts| &parts.value);
    parts
        .filter_map(|part| {
            if let Part::Function(_, written) = part { Some(written.fault(FIXED)) } else { None }
        })
        .collect()
}

pub(super) fn option(
    spec: &SchemeSpec,
    side: Side,
    name: &Located<String>,
    value: &Located<Vec<Part>>,
) -> Result<(&'static str, Setting), Fault> {
    let Some(&(known, kind, meant_for)) = spec.options.iter().find(|(known, ..)| {
        if known.ends_with('.') {
            own_name(known, &name.value).is_some()
        } else {
            *known == name.value
        }
    }) else {
        return Err(name.fault(unknown_option(spec, &name.value)));
    };
    match (meant_for, side) {
        (Side::Source, Side::Sink) => {
            return Err(name.fault(format!("`{known}` is for reading, in `from(..)`")));
        }
        (Side::Sink, Side::Source) => {
            return Err(name.fault(format!("`{known}` is for sending, in `.to(..)`")));
        }
        _ => {}
    }
    let read = |text: &str| {
        option_value(kind, text)
            .map_err(|expected| value.fault(format!("invalid `{known}`; {expected}")))
    };
    let setting = match value.value.as_slice() {
        [] => read("")?,
        [Part::Text(text)] => read(text)?,
        parts => {
            if let [Part::Placeholder { default: Some(default), .. }] = parts {
                read(default)?;
            } else if matches!(kind, OptionKind::Template(_)) {
                read(&endpoint_path::sample(parts))?;
            }
            Setting::Parts(parts.to_vec())
        }
    };
    match own_name(known, &name.value) {
        Some(own) if known == "header." && !web::is_header_name(own) => {
            Err(name.fault("this cannot be the name of an HTTP header"))
        }
        Some(own) => Ok((known, Setting::Named(own.to_owned(), Box::new(setting)))),
        None => Ok((known, setting)),
    }
}

/// The `NAME` of an option such as `query.NAME`.
fn own_name<'n>(known: &str, name: &'n str) -> Option<&'n str> {
    name.strip_prefix(known).filter(|own| known.ends_with('.') && !own.is_empty())
}

fn option_value(kind: OptionKind, text: &str) -> Result<Setting, String> {
    match kind {
        OptionKind::Count(max) => {
            let count = text.parse().ok().filter(|count| (1..=max).contains(count));
            count
                .map(Setting::Count)
                .ok_or_else(|| format!("expected a whole number from 1 to {max}"))
        }
        OptionKind::Text if text.trim().is_empty() => Err("expected some text".to_owned()),
        OptionKind::Text => Ok(Setting::Text(text.to_owned())),
        OptionKind::Checked(check) | OptionKind::Template(check) => {
            check(text).map(|()| Setting::Text(text.to_owned()))
        }
        OptionKind::Size => size::parse(text)
            .map(Setting::Count)
            .map_err(|_| "expected a size with a unit, such as 256KiB".to_owned()),
        OptionKind::Period if duration::parse(text).is_ok_and(|period| period.is_zero()) => {
            Err("expected at least 1ms".to_owned())
        }
        OptionKind::Duration | OptionKind::Period => duration::parse(text)
            .map(Setting::Duration)
            .map_err(|_| "expected a duration with a unit, such as 250ms or 30s".to_owned()),
        OptionKind::Flag => {
            text.parse().map(Setting::Flag).map_err(|_| "expected `true` or `false`".to_owned())
        }
        OptionKind::Word(words) => {
            let word = words.names.iter().find(|word| word.eq_ignore_ascii_case(text));
            word.map(|word| Setting::Word(words, word))
                .ok_or_else(|| advice(text, words.names.iter().copied()).to_lowercase())
        }
    }
}

fn unknown_option(spec: &SchemeSpec, name: &str) -> String {
    let scheme = spec.scheme;
    let options = spec.options.iter().map(|(option, ..)| *option);
    match (
        options.clone().find(|option| normalized(option) == normalized(name)),
        java::uri_option_advice(spec, name),
    ) {
        (Some(ours), _) => format!("`{name}` is spelt `{ours}` here"),
        (None, Some(advice)) => format!("there is no `{name}`: {advice}"),
        (None, None) if spec.path == PathKind::Url => format!(
            "unknown option `{name}`; for a parameter of the query write `query.{name}=..`; otherwise {}",
            advice(name, options)
        ),
        (None, None) if spec.options.is_empty() => format!("`{scheme}:` has no options"),
        (None, None) => {
            format!("unknown option `{name}` of `{scheme}:`; {}", advice(name, options))
        }
    }
}

#[cfg(all(test, feature = "kafka"))]
mod tests {
    use super::*;

    #[test]
    fn exactly_once_is_for_a_source_that_acknowledges_what_has_finished() {
        let is_valid = |uri, side| resolve(uri, side, Span::call_site()).is_ok();
        assert!(is_valid("kafka:a?group=b&exactly_once=true", Side::Source));
        assert!(is_valid("kafka:a?group=b&exactly_once=false&ack=auto", Side::Source));
        assert!(!is_valid("kafka:a?group=b&exactly_once=true&ack=auto", Side::Source));
        assert!(!is_valid("kafka:a?exactly_once=true", Side::Sink));
    }
}
