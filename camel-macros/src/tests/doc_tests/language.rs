//! What the macro accepts, as entries.

use std::path::Path;

use syn::{Expr, Item, Lit};

use super::{Entries, read};
use crate::table::endpoints::{OptionKind, PathKind, SCHEMES, SchemeSpec, Side};
use crate::table::forms::SPLITTERS;
use crate::table::steps::{Kind, STEPS, StepSpec};

/// What must be both documented and used.
pub(super) fn entries() -> Entries {
    let mut entries = Entries::new();
    for (owner, spec) in steps_and_forms() {
        for (slot, kind) in slots(&owner, spec) {
            if let Kind::Word(words) = kind {
                entries.extend(words.names.iter().map(|word| format!("{slot} {word}")));
            }
        }
        entries.extend(spec.options.iter().map(|(name, _)| format!("{owner} {name}")));
        entries.insert(owner);
    }
    for spec in SCHEMES {
        let owner = scheme_name(spec);
        entries.extend(spec.kinds.iter().map(|kind| format!("{owner}{kind}")));
        for (name, kind, _) in spec.options {
            entries.insert(format!("{owner} {name}"));
            if let OptionKind::Word(words) = kind {
                let words = words.names.iter().map(|word| word.to_lowercase());
                entries.extend(words.map(|word| format!("{owner} {name} {word}")));
            }
        }
        entries.insert(owner);
    }
    entries.extend(expression_forms().iter().map(|form| format!("expression {form}")));
    entries.extend(COMBINERS.map(|name| format!("combine {name}")));
    let functions = names_in("grammar/simple/function.rs", "NAMES");
    entries.extend(functions.iter().map(|name| format!("Simple ${{{name}}}")));
    entries.extend(operators().iter().map(|name| format!("Simple {name}")));
    entries
}

/// What must be used too, but is documented by a rule and not one by one.
pub(super) fn spellings() -> Entries {
    let mut entries = Entries::new();
    for (owner, spec) in steps_and_forms() {
        for (slot, _) in slots(&owner, spec).filter(|(_, kind)| is_literal_or_rust(*kind)) {
            entries.extend([format!("{slot} as a literal"), format!("{slot} as Rust")]);
        }
    }
    for spec in SCHEMES {
        let owner = scheme_name(spec);
        for (side, role) in [(Side::Source, "source"), (Side::Sink, "sink")] {
            if [side, Side::Either].contains(&spec.side) {
                entries.insert(format!("{owner} as a {role}"));
            }
        }
        let templates =
            spec.options.iter().filter(|(_, kind, _)| matches!(kind, OptionKind::Template(_)));
        entries.extend(templates.map(|(name, ..)| format!("{owner} {name} with ${{..}}")));
    }
    let negatable = |name: &&String| name.starts_with(char::is_alphabetic) || name.ends_with('~');
    entries.extend(operators().iter().filter(negatable).map(|name| format!("Simple !{name}")));
    entries.extend(MACROS.map(|name| format!("{name}!")));
    entries
}

pub(super) const MACROS: [&str; 5] = ["route", "steps", "error_handler", "endpoint", "template"];
pub(super) const COMBINERS: [&str; 2] = ["json_array", "lines"];

pub(super) fn expression_forms() -> Vec<String> {
    [names_in("check/expression.rs", "FORMS"), vec!["ticket".to_owned()]].concat()
}

fn operators() -> Vec<String> {
    let named = ["SYMBOLS", "WORDS"].map(|list| names_in("grammar/simple/predicate.rs", list));
    [named.concat(), ["!=", "&&", "||"].map(String::from).to_vec()].concat()
}

/// A form is named with its step, as in `marshal(csv)`, since its options depend on that.
pub(super) fn steps_and_forms() -> Vec<(String, &'static StepSpec)> {
    let mut all = Vec::new();
    for step in STEPS {
        all.push((step.name.to_owned(), step));
        let forms = slots(step.name, step).flat_map(|(_, kind)| forms_of(kind));
        all.extend(forms.map(|form| (format!("{}({})", step.name, form.name), form)));
    }
    all
}

pub(super) fn forms_of(kind: Kind) -> &'static [StepSpec] {
    match kind {
        Kind::Splitter => SPLITTERS,
        Kind::Format(formats) => formats,
        _ => &[],
    }
}

/// The entry and kind of each parameter and option of `spec`. A parameter's entry is just `owner`.
fn slots(owner: &str, spec: &StepSpec) -> impl Iterator<Item = (String, Kind)> {
    let parameters = spec.parameters.iter().map(|parameter| (owner.to_owned(), parameter.kind));
    parameters
        .chain(spec.options.iter().map(move |(name, kind)| (format!("{owner} {name}"), *kind)))
}

pub(super) fn is_literal_or_rust(kind: Kind) -> bool {
    use Kind::{
        Count, Duration, Factor, Flag, Name, Period, Repository, Retries, Sink, Size, Source,
        Status, Wait,
    };
    matches!(kind, Name | Flag | Repository(_) | Source | Sink)
        || matches!(kind, Count | Retries | Status | Factor | Period | Duration | Wait | Size)
}

/// `http:` is the source, and `http://` the sink.
pub(super) fn scheme_name(spec: &SchemeSpec) -> String {
    format!("{}:{}", spec.scheme, if spec.path == PathKind::Url { "//" } else { "" })
}

/// Splits `uri` into its scheme, as [`scheme_name`] writes it, and the rest.
pub(super) fn split_scheme(uri: &str) -> Option<(&str, &str)> {
    let end = uri.find(':')? + 1;
    let is_url = uri.starts_with("http") && uri[end..].starts_with("//");
    Some(uri.split_at(if is_url { end + 2 } else { end }))
}

/// Reads the names in a private constant from its source file: its strings, or the first item of
/// each tuple.
fn names_in(file: &str, constant: &str) -> Vec<String> {
    fn name(item: &Expr) -> Option<String> {
        match item {
            Expr::Tuple(tuple) => name(tuple.elems.first()?),
            Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
            _ => None,
        }
    }
    let source = read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(file));
    let names = syn::parse_file(&source).unwrap().items.into_iter().find_map(|item| match item {
        Item::Const(item) if item.ident == constant => match *item.expr {
            Expr::Array(list) => list.elems.iter().map(name).collect(),
            _ => None,
        },
        _ => None,
    });
    names.unwrap_or_else(|| panic!("{file} has no list of names called `{constant}`"))
}
