//! Finds the functions and operators that only Camel's Simple has, and answers each with our way.

use crate::grammar::{Cursor, Fault};
use crate::table::java;

/// The fault for a function called `name`, if it is one of Camel's. `whole` is all that stands
/// between its braces.
pub(super) fn missing_function(whole: Cursor<'_>, name: &str) -> Option<Fault> {
    let advice = java::function_advice(name)?;
    Some(whole.fault(format!("there is no `${{{}}}`: {advice}", whole.text)))
}

/// Takes a call of one of Camel's functions, such as `trim(${body})}`, from just after its `${`.
/// Its arguments may be functions, so it ends at the `}` that matches, which need not be the first.
pub(super) fn take_missing_function(rest: &mut Cursor<'_>) -> Option<Fault> {
    let mut ahead = *rest;
    let name =
        ahead.take_while(|character| character.is_alphanumeric() || "_-:".contains(character));
    if !ahead.text.starts_with('(') {
        return None;
    }
    // In `a2a:text(..)` the name is the first word, and in `date:now:HH(mm)` nothing is called.
    let name = match name.text.split_once(':') {
        Some(("date", _)) => return None,
        Some((first, _)) => first,
        None => name.text,
    };
    let mut open = 1_usize;
    let length = rest.text.find(|character| {
        match character {
            '{' => open += 1,
            '}' => open -= 1,
            _ => {}
        }
        open == 0
    })?;
    let fault = missing_function({ *rest }.take(length), name)?;
    rest.take(length + 1);
    Some(fault)
}

/// The fault for one of Camel's operators at the front of `rest`.
pub(super) fn operator_at(mut rest: Cursor<'_>) -> Option<Fault> {
    let operator = rest.take_while(|character| !character.is_whitespace());
    let advice = java::operator_advice(operator.text.trim_start_matches('!'))?;
    let written = operator.text;
    Some(
        operator.fault(format!("`{written}` is not an operator here, as it is in Camel: {advice}")),
    )
}

/// The fault for `${a > 1 ? 'x' : 'y'}`. The usual advice, to move the operator out of the braces,
/// would turn this into plain text.
pub(super) fn operator_within(mut inside: Cursor<'_>) -> Option<Fault> {
    let start = [" ? ", " ?: "].iter().find_map(|operator| inside.text.find(operator))?;
    let before = inside.take(start + 1);
    let is_quoted = ['\'', '"'].iter().any(|quote| before.text.matches(*quote).count() % 2 == 1);
    operator_at(inside).filter(|_| !is_quoted)
}

/// Refuses `${a}++` and `${a} ?: 'b'` in a template. Camel evaluates those operators, and here they
/// would silently be plain text.
pub(super) fn operator_after_function(mut text: Cursor<'_>, is_last: bool) -> Option<Fault> {
    let is_spaced = text.eat(" ");
    let operator = text.take_while(|character| !character.is_whitespace());
    let stands_alone = is_last || !text.is_empty();
    let is_operator = matches!((is_spaced, operator.text), (false, "++" | "--") | (true, "?:"));
    operator_at(operator).filter(|_| is_operator && stands_alone)
}
