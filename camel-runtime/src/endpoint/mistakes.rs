//! Names and options of an endpoint that can never work as they were meant.
//!
//! The text may be a secret, so an error shows no more of it than the name inside the braces.

use crate::CamelError;

/// Refuses plain text that has a `${..}` or a `{{placeholder}}`.
pub(crate) fn refuse_markup(text: &str) -> Result<(), CamelError> {
    let Some(markup) = markup_in(text) else { return Ok(()) };
    let cure = if markup.starts_with('$') {
        "put the text in `template!(\"..\")`, where a URI could have `${..}`, or else use `format!`"
    } else {
        "put the text in `template!(\"..\")`"
    };
    Err(CamelError::configuration(format!(
        "a builder takes a string as it stands, so `{markup}` would not be filled in; {cure}"
    )))
}

/// Refuses a `${..}` or a `{{placeholder}}` in the `NAME` of an option such as `query.NAME`.
///
/// # Errors
/// If the name has one.
#[allow(dead_code, reason = "it is for endpoints behind features")]
pub fn refuse_markup_in_name(name: &str) -> Result<(), CamelError> {
    markup_in(name).map_or(Ok(()), |markup| {
        Err(CamelError::configuration(format!(
            "only the value of an option is filled in, so its name cannot hold `{markup}`"
        )))
    })
}

/// The first `${..}` or `{{..}}` that has a name in it, with `..` for whatever follows the name.
/// Braces with anything else in them may be part of a glob, of JSON or of a password.
fn markup_in(text: &str) -> Option<String> {
    let is_name_character = |next: char| next.is_alphanumeric() || "._-".contains(next);
    [("${", "}", ":[( "), ("{{", "}}", ":")].into_iter().find_map(|(opening, closing, goes_on)| {
        text.split(opening).skip(1).find_map(|rest| {
            let inside = rest.split_once(closing)?.0.trim();
            let after_name = inside.trim_start_matches(is_name_character);
            let name = &inside[..inside.len() - after_name.len()];
            let is_markup = name.starts_with(char::is_alphabetic)
                && after_name.chars().next().is_none_or(|next| goes_on.contains(next));
            let rest = after_name.get(..1).map(|next| format!("{next}..")).unwrap_or_default();
            is_markup.then(|| format!("{opening}{name}{rest}{closing}"))
        })
    })
}

/// Refuses an address that repeats its endpoint's scheme. `placeholder` is the name of the one that
/// the address starts with.
pub(crate) fn refuse_scheme(
    scheme: &str,
    placeholder: &str,
    address: &str,
) -> Result<(), CamelError> {
    if address.split_once(':').is_some_and(|(start, _)| start.eq_ignore_ascii_case(scheme)) {
        return Err(CamelError::configuration(format!(
            "the value of `{{{{{placeholder}}}}}` starts with the scheme again, which would become part of the name; give only the name"
        )));
    }
    Ok(())
}
