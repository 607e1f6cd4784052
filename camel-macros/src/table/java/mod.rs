//! Advice for names from Camel's Java DSL that differ from ours by more than case and underscores.
//!
//! Each row has the names that it answers, as Camel spells them, with spaces between. A name that
//! ends in `*` answers all that start with it. The advice shows our way, or says that there is none.
//! The tests in `tests/habits` put each form that it shows through the macro.

mod errors;
pub(crate) mod headers;
mod schemes;
mod simple;
mod step_options;
mod steps;
mod uri_options;

pub(crate) use errors::error_advice;
pub(crate) use schemes::scheme_advice;
pub(crate) use simple::{
    exception_advice, file_advice, function_advice, method_advice, operator_advice,
};
pub(crate) use step_options::option_advice;
pub(crate) use steps::{format_advice, step_advice};
pub(crate) use uri_options::uri_option_advice;

use crate::suggest::normalized;

pub(crate) type Table = [(&'static str, &'static str)];

// Camel has each of these both as a method and as an option of a URI.
const EXCHANGE_PATTERN: &str = "the step decides. To a broker `to` only sends, and `.request(\"jms:queue:quotes\")` waits for the answer, which a route gives with `.reply(body())`. `direct:` and HTTP always answer, and `.wire_tap(endpoint)` never waits";
const SUSPENDED: &str =
    "write `.suspended()` after the source, and later call `context.resume_route(id)`";

const EXPRESSIONS: &Table = &[("exchangeProperty", "property")];

/// Our name for one of Camel's expressions.
pub(crate) fn expression_name(name: &str) -> Option<&'static str> {
    look_up(EXPRESSIONS, name)
}

/// Finds the first row that has `name`, whatever its case, underscores and hyphens.
fn look_up(table: &Table, name: &str) -> Option<&'static str> {
    let plain = |name: &str| normalized(name).replace('-', "");
    let name = plain(name);
    let answers = |java: &str| match java.strip_suffix('*') {
        Some(start) => name.starts_with(&plain(start)),
        None => name == plain(java),
    };
    table.iter().find(|(names, _)| names.split(' ').any(answers)).map(|(_, ours)| *ours)
}

/// Every table of advice, with the scheme whose options it answers, if there is one.
#[cfg(test)]
pub(crate) fn tables() -> Vec<(Option<&'static str>, &'static Table)> {
    let others = [
        errors::ERRORS,
        schemes::SCHEMES,
        simple::FUNCTIONS,
        simple::OPERATORS,
        simple::METHODS,
        simple::EXCEPTION,
        simple::FILE,
        step_options::OPTIONS,
        steps::STEPS,
        steps::ROUTES,
        steps::FORMATS,
        uri_options::ANY,
    ];
    let of_schemes = uri_options::BY_SCHEME.iter().map(|(scheme, table)| (Some(*scheme), *table));
    others.into_iter().map(|table| (None, table)).chain(of_schemes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_row_hides_a_name_of_a_later_one() {
        for (_, table) in tables() {
            for (names, advice) in table {
                for name in names.split(' ') {
                    assert_eq!(look_up(table, name), Some(*advice), "{name}");
                }
            }
        }
    }
}
