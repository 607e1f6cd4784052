//! `headers(..)`, `properties(..)` and `sets = [..]`, which declare names.

use quote::quote;

use crate::diagnostics::Diagnostics;
use crate::flow::rules::outline::Kind;
use crate::syntax::{Argument, Call};
use crate::table::effects::Effect;
use crate::table::steps::StepSpec;
use crate::tree::{Step, Value};

/// Gathers the names in `headers("a", "b")` into one list, which is the option's one parameter.
pub(super) fn gather_names(spec: &StepSpec, call: &mut Call) {
    if !matches!(spec.effect, Effect::Declares(_)) || call.arguments.is_empty() {
        return;
    }
    let count = call.arguments.iter().take_while(|argument| argument.name.is_none()).count();
    let names = call.arguments.drain(..count).map(|argument| argument.value);
    if let Ok(value) = syn::parse2(quote!([#(#names),*])) {
        call.arguments.insert(0, Argument { name: None, value });
    }
}

pub(super) fn check(step: &Step, diagnostics: &mut Diagnostics) {
    let option = |name| step.option(name).map(|(option, value)| (option.span(), value));
    if let Effect::Declares(kind) = step.spec.effect {
        let required = step.arguments.first().map(|value| (step.span, value));
        check_names(kind, required.into_iter().chain(option("optional")), diagnostics);
    }
    check_names(Kind::Header, option("sets"), diagnostics);
    check_names(Kind::Property, option("sets_properties"), diagnostics);
}

fn check_names<'a>(
    kind: Kind,
    lists: impl IntoIterator<Item = (proc_macro2::Span, &'a Value)>,
    diagnostics: &mut Diagnostics,
) {
    let mut seen: Vec<&str> = Vec::new();
    for (span, list) in lists {
        let Value::Names(names) = list else { continue };
        for name in names {
            let is_same =
                |it: &&str| it == name || (kind == Kind::Header && it.eq_ignore_ascii_case(name));
            if name.contains("${") || name.contains("{{") || name.contains('*') {
                let problem = "is a template or a pattern; write out each name";
                diagnostics.error(span, format!("`{name}` {problem}"));
            } else if name.contains(',') || name.trim() != name {
                let problem = "is not one name; give each name a string of its own";
                diagnostics.error(span, format!("`{name}` {problem}"));
            } else if seen.iter().any(is_same) {
                diagnostics.error(span, format!("`{name}` is given twice; remove one"));
            }
            seen.push(name);
        }
    }
}
