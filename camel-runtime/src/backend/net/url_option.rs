//! The options of a server's URL. An error names the option, and never shows its value.

use percent_encoding::percent_decode_str;

use crate::backend::suggests_secret;

/// Longer text is unlikely to be the name of an option, and may be a key or a token.
const MAX_NAME: usize = 40;

/// One `name=value` of a URL. It has no `Debug`, so that it cannot be logged.
#[derive(Clone)]
pub struct UrlOption {
    /// Decoded.
    pub name: String,
    /// Decoded.
    pub value: String,
    /// The name of the option before this one, if that holds a secret. This one may then be the
    /// rest of a secret that was not escaped.
    preceding_secret: Option<String>,
}

impl UrlOption {
    /// The options with these names and values, in the order in which they were written.
    pub fn list(pairs: impl IntoIterator<Item = (String, String)>) -> Vec<Self> {
        let mut secret = None;
        let option = |(name, value): (String, String)| {
            let own = suggests_secret(&name).then(|| name.clone());
            Self { name, value, preceding_secret: std::mem::replace(&mut secret, own) }
        };
        pairs.into_iter().map(option).collect()
    }

    /// The options in what follows a URL's `?`, or `None` if one of them has no `=`.
    pub fn parse_query(query: &str) -> Option<Vec<Self>> {
        let pair =
            |text: &str| text.split_once('=').map(|(name, value)| (decoded(name), decoded(value)));
        let pairs = query.split('&').filter(|text| !text.is_empty()).map(pair);
        pairs.collect::<Option<Vec<_>>>().map(Self::list)
    }

    /// Whether `patterns` has this option. A pattern is `name`, for any value, or `name=value`.
    pub fn is_among(&self, patterns: &[&str]) -> bool {
        patterns.iter().any(|pattern| match pattern.split_once('=') {
            Some((name, value)) => name == self.name && value.eq_ignore_ascii_case(&self.value),
            None => *pattern == self.name,
        })
    }

    /// The error for an option that is not among `patterns`.
    pub fn refusal(&self, patterns: &[&str]) -> String {
        let name = &self.name;
        let values: Vec<String> = patterns
            .iter()
            .filter_map(|pattern| pattern.split_once('=').filter(|(known, _)| known == name))
            .map(|(_, value)| format!("`{value}`"))
            .collect();
        if !values.is_empty() {
            return format!("the URL's option `{name}` can only be {}", values.join(" or "));
        }
        let is_plain = name.len() <= MAX_NAME
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
        match &self.preceding_secret {
            Some(secret) => format!(
                "the URL's option after `{secret}` is not supported; if it is part of that value, escape it"
            ),
            None if is_plain => format!(
                "the URL's option `{name}` is not supported; leave it out, or use the builder's settings"
            ),
            None => "the URL has an option whose name is not valid".to_owned(),
        }
    }
}

pub(super) fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
