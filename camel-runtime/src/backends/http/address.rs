//! The URL of a request, without its query: that of an `http://` sink, or of `to_url`.

use percent_encoding::utf8_percent_encode;
use reqwest::Url;

use super::base::{Base, has_dot_segment};
use crate::backend::Filled;
use crate::backend::net::ESCAPED_IN_URL;
use crate::endpoint::Template;
use crate::{BoxError, CamelError, Exchange, Setup};

/// The client takes no longer URL.
const MAX_URL: usize = (64 << 10) - 2;

type Append = fn(&str, &mut String) -> Result<(), CamelError>;

pub(super) struct Address {
    form: Form,
    /// Each request and each redirect lies under one of these. There is at least one.
    pub(super) bases: Vec<Base>,
}

enum Form {
    /// The URL of an `http://` sink.
    Whole(Filled),
    /// The URL of `to_url`, which is a start and then a path.
    Parts(Start, Vec<(Filled, Append)>),
}

enum Start {
    Configured(String),
    FromMessage(Filled),
}

impl Address {
    /// For an `http://` sink.
    pub(super) fn whole(url: &Template, setup: &mut Setup) -> Result<Self, BoxError> {
        let url = url.resolve(setup)?;
        let bases = vec![Base::origin_of(check_url(&url)?)];
        Ok(Self { form: Form::Whole(url), bases })
    }

    /// For `to_url`. With no `base`, the first `${..}` of `rest` is a URL from the message.
    pub(super) fn under(
        base: Option<&str>,
        rest: &Template,
        mut bases: Vec<Base>,
        setup: &mut Setup,
    ) -> Result<Self, BoxError> {
        let mut path = Vec::new();
        for piece in rest.pieces() {
            let is_several = piece.to_string().starts_with("${*");
            let append: Append = if is_several { append_segments } else { append_escaped };
            path.push((piece.resolve(setup)?, append));
        }
        let fixed: String =
            path.iter().map(|(piece, _)| piece.fixed().unwrap_or_else(|| "x".to_owned())).collect();
        if fixed.contains(['?', '#']) || has_dot_segment(&fixed) {
            return Err(
                "a placeholder in the path cannot hold `?`, `#` or a segment of dots".into()
            );
        }
        let start = match base {
            Some(base) => {
                let own = Base::parse(base)?;
                let base = if fixed.is_empty() { base } else { base.trim_end_matches('/') };
                let sample = Url::parse(&format!("{base}{fixed}"))?;
                match bases.first() {
                    None => bases.push(own),
                    Some(first) if first.contains(&sample) => {}
                    Some(_) => {
                        return Err("the URL must lie under the first base of `under`".into());
                    }
                }
                Start::Configured(base.to_owned())
            }
            None if bases.is_empty() || path.is_empty() => {
                return Err("a URL from the message needs `under`".into());
            }
            None => Start::FromMessage(path.remove(0).0),
        };
        Ok(Self { form: Form::Parts(start, path), bases })
    }

    pub(super) fn allows(&self, url: &Url) -> bool {
        self.bases.iter().any(|base| base.contains(url))
    }

    /// Whether this is the URL of a `to_url` that starts with the route's own base.
    pub(super) fn has_configured_start(&self) -> bool {
        matches!(self.form, Form::Parts(Start::Configured(_), _))
    }

    /// Whether a request to this URL gets the headers and the query that the route gives. With several
    /// bases, nothing says which of them a credential is meant for, so only the first gets any.
    pub(super) fn is_trusted(&self, url: &Url) -> bool {
        self.bases.len() == 1 || self.bases[0].contains(url)
    }

    /// No error shows the URL, whose path or query may hold a token.
    pub(super) async fn url(&self, exchange: &Exchange) -> Result<Url, CamelError> {
        let not_valid = |error| invalid(&format!("the URL is not valid: {error}"));
        let (start, pieces) = match &self.form {
            Form::Parts(start, pieces) => (start, pieces),
            Form::Whole(url) => {
                return Url::parse(&url.render_loading(exchange, append_segment).await?)
                    .map_err(not_valid);
            }
        };
        let mut text = match start {
            Start::Configured(base) => base.clone(),
            Start::FromMessage(url) => url.render_loading(exchange, Filled::verbatim).await?,
        };
        let path_start = text.len();
        for (piece, append) in pieces {
            piece.load_body(exchange).await?;
            piece.render_onto(exchange, *append, &mut text)?;
        }
        check_length(&text)?;
        // The path would become a part of that query or fragment, and the request go to another resource.
        if text.len() > path_start && text[..path_start].contains(['?', '#']) {
            return Err(invalid(
                "the URL from the message has a query or a fragment, so no path can follow it",
            ));
        }
        if has_dot_segment(&text[path_start..]) {
            return Err(dot_segment());
        }
        // Such a reference is relative to a request that we no longer know.
        if text.trim_start().starts_with(['?', '#']) {
            return Err(invalid("the URL from the message has no path"));
        }
        let mut url = self.bases[0].url().join(&text).map_err(not_valid)?;
        url.set_fragment(None);
        if !self.allows(&url) {
            return Err(invalid("the URL from the message does not lie under a base of `under`"));
        }
        Ok(url)
    }

    /// A response's `Location`, if it has to be rewritten to mean the same to a later `to_url`, which
    /// knows only its first base and not the `request` that was answered.
    pub(super) fn resolved_location(&self, request: &Url, location: &str) -> Option<String> {
        let has_one_base = self.bases.len() == 1;
        let is_left_alone = matches!(self.form, Form::Whole(_))
            || Url::parse(location).is_ok()
            || (has_one_base && location.starts_with('/'))
            // These would take on the request's query, which may hold a credential.
            || location.trim().is_empty()
            || location.trim().starts_with('#');
        let url = request.join(location).ok().filter(|_| !is_left_alone)?;
        if !has_one_base || url.origin() != request.origin() || url.path().starts_with("//") {
            return Some(url.into());
        }
        let query = url.query().map(|query| format!("?{query}"));
        Some(format!("{}{}", url.path(), query.unwrap_or_default()))
    }
}

pub(super) fn check_length(url: &str) -> Result<(), CamelError> {
    if url.len() > MAX_URL { Err(invalid("the URL is over 64 KiB")) } else { Ok(()) }
}

fn invalid(problem: &str) -> CamelError {
    CamelError::InvalidMessage(problem.to_owned().into())
}

fn dot_segment() -> CamelError {
    invalid("`.` and `..` cannot be part of a URL's path")
}

fn append_segment(value: &str, url: &mut String) -> Result<(), CamelError> {
    // Even when escaped, these segments would move up the URL's path.
    if matches!(value, "." | "..") {
        return Err(dot_segment());
    }
    append_escaped(value, url)
}

#[allow(clippy::unnecessary_wraps, reason = "it is passed to `render`")]
fn append_escaped(value: &str, url: &mut String) -> Result<(), CamelError> {
    url.extend(utf8_percent_encode(value, ESCAPED_IN_URL));
    Ok(())
}

fn append_segments(value: &str, url: &mut String) -> Result<(), CamelError> {
    let value = if url.ends_with('/') { value.trim_start_matches('/') } else { value };
    // The request would go to the collection, and not to one of its items.
    if value.is_empty() {
        return Err(invalid("a value for the URL's path has nothing but slashes"));
    }
    for (index, segment) in value.split('/').enumerate() {
        if index > 0 {
            url.push('/');
        }
        append_escaped(segment, url)?;
    }
    Ok(())
}

/// Checks the URL of an `http://` sink, and returns what comes before its first `${..}`.
fn check_url(url: &Filled) -> Result<Url, &'static str> {
    let start = url.fixed_start();
    // `Url` would take the second scheme, or the first segment of the path, for the host.
    let after_scheme = start.split_once("://").map(|(_, rest)| rest);
    if after_scheme
        .and_then(|rest| rest.split_once("://"))
        .is_some_and(|(first, _)| !first.contains('/'))
    {
        return Err(
            "the host starts with a second scheme; a placeholder after `://` must hold only the host and port, and perhaps a path",
        );
    }
    if after_scheme.is_some_and(|rest| rest.starts_with('/')) {
        return Err("the host is empty");
    }
    let has_fixed_host = url.fixed().is_some()
        || start
            .split_once("://")
            .is_some_and(|(_, rest)| rest.trim_start_matches('/').contains('/'));
    let parsed = Url::parse(&start)
        .ok()
        .filter(|parsed| matches!(parsed.scheme(), "http" | "https") && has_fixed_host);
    let parsed = parsed.ok_or("expected `http://` or `https://`, and a host with no `${..}`")?;
    if !parsed.username().is_empty() || parsed.password().is_some() || parsed.query().is_some() {
        return Err(
            "give credentials with `header.Authorization=..`, and a query with `query.NAME=..`, since the URL is shown in logs",
        );
    }
    Ok(parsed)
}
