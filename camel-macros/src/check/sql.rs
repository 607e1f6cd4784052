//! The rules of `sql` and `transaction`, and the statements in an `sql:` URI.

use crate::diagnostics::Diagnostics;
use crate::grammar::sql::{self, Rows};
use crate::grammar::uri::{Located, Part};
use crate::grammar::{Fault, Parsed};
use crate::table::endpoints::Side;
use crate::tree::{Setting, Step};

pub(super) fn check_feature(step: &Step, diagnostics: &mut Diagnostics) {
    if !cfg!(feature = "postgres") {
        let name = step.spec.name;
        diagnostics.error(step.span, format!(
            "`{name}` needs the cargo feature `postgres`: add `features = [\"postgres\"]` to camel-runtime in Cargo.toml"
        ));
    }
}

/// Refuses the options that are about rows, if there are none.
pub(super) fn check_options(step: &Step, diagnostics: &mut Diagnostics) {
    if step.statement().is_none_or(|statement| statement.rows != Rows::Never) {
        return;
    }
    for (option, _) in step.options.iter().filter(|(option, _)| option != "connection") {
        diagnostics.error(
            option.span(),
            format!("this statement gives no rows, so there is no `{option}`; add `RETURNING` to it, or remove the option"),
        );
    }
}

/// The value of an option that is SQL. `uri` is the whole text, in which faults are placed.
pub(super) fn setting(is_query: bool, uri: &str, value: &Located<Vec<Part>>) -> Parsed<Setting> {
    let text = uri.get(value.range.clone()).unwrap_or_default();
    let parsed = if is_query {
        sql::parse_query(text).map(Setting::Text)
    } else {
        sql::parse_on_consume(text).map(Setting::Statement)
    };
    let start = value.range.start;
    let placed =
        |Fault { range, message }| Fault::new(start + range.start..start + range.end, message);
    parsed.map_err(|faults| faults.into_iter().map(placed).collect())
}

/// What an `sql:` source lacks, given the names of its options.
pub(super) fn missing_option(has: impl Fn(&str) -> bool) -> Option<String> {
    let missing = ["key", "query", "on_consume"].into_iter().find(|name| !has(name))?;
    Some(format!("`sql:` needs `{missing}`, as in {EXAMPLE}"))
}

/// Refuses an `on_consume` that picks its rows by something else than the `key`.
pub(super) fn unused_key(key: &Setting, on_consume: &Setting) -> Option<String> {
    let (Setting::Text(key), Setting::Statement(on_consume)) = (key, on_consume) else {
        return None;
    };
    (!on_consume.picks_rows_by(key)).then(|| format!(
        "`on_consume` does not pick its row by the `key`, so it could consume rows that have not been read; compare `${{body.{key}}}` in its `WHERE`"
    ))
}

/// Answers the ways in which Camel writes `sql:`, before the URI is parsed.
pub(super) fn check_form(uri: &str, side: Side) -> Result<(), Fault> {
    let Some(rest) = uri.strip_prefix("sql:") else { return Ok(()) };
    let name = rest.split('?').next().unwrap_or_default();
    let problem = if side == Side::Sink {
        "a statement is a step of its own: write `.sql(\"INSERT INTO orders VALUES (${body.id})\")`"
            .to_owned()
    } else if name.contains(char::is_whitespace) {
        format!("the source has a name, and its statements are options, as in {EXAMPLE}")
    } else {
        return Ok(());
    };
    Err(Fault::new(0.."sql:".len() + name.len(), problem))
}

const EXAMPLE: &str = "\"sql:new-jobs?key=id&query=SELECT * FROM jobs WHERE NOT done\
    &on_consume=UPDATE jobs SET done = true WHERE id = ${body.id}\"";
