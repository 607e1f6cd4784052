//! The request that a sink makes of a message.

use std::time::Duration;

use ::http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use ::http::{HeaderName, Method};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Request, Url};

use super::headers;
use crate::backend::content_headers::type_to_send;
use crate::backend::{Filled, SentHeaders};
use crate::{Body, CamelError, Exchange};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) struct Plan {
    pub(super) url: Filled,
    pub(super) method: Option<Method>,
    pub(super) timeout: Duration,
    pub(super) query: Vec<(String, Filled)>,
    pub(super) headers: Vec<(HeaderName, Filled)>,
    pub(super) sent: SentHeaders,
}

impl Plan {
    pub(super) async fn request(&self, exchange: &Exchange) -> Result<Request, CamelError> {
        let usual =
            if matches!(exchange.input.body, Body::Empty) { Method::GET } else { Method::POST };
        let method = self.method.clone().unwrap_or(usual);
        let has_body = !matches!(method, Method::GET | Method::HEAD);
        let body = if has_body { &exchange.input.body } else { &Body::Empty };
        body.load().await?;
        let bytes = body.to_bytes()?;

        let own = headers::of_request(&exchange.input, body, &self.sent);
        let mut all = headers::to_send(&own, body, exchange.is_dead_letter())?;
        // Any `Accept-Encoding` came from an earlier request's client, and may name a coding that we
        // cannot unpack.
        all.remove(ACCEPT_ENCODING);
        // The client gives no length for an empty body, and some servers then answer 411.
        if bytes.is_empty() && matches!(method, Method::POST | Method::PUT | Method::PATCH) {
            all.insert(CONTENT_LENGTH, 0.into());
        }
        for (name, value) in &self.headers {
            let value = value.render_loading(exchange, Filled::verbatim).await?;
            let mut value = headers::header_value(name.as_str(), value.as_bytes())?;
            value.set_sensitive(true);
            all.try_insert(name, value)
                .map_err(|error| CamelError::LimitExceeded(error.to_string().into()))?;
        }
        // An option may have set an encoding since the type was chosen.
        if let Some(right) = type_to_send(body, all.contains_key(CONTENT_ENCODING))
            && let Some(declared) = all.get_mut(CONTENT_TYPE)
            && body.media_type().is_some_and(|own| *declared == own && own != right)
        {
            *declared = headers::header_value("content-type", right.as_bytes())?;
        }

        let mut request = Request::new(method, self.url(exchange).await?);
        *request.headers_mut() = all;
        *request.timeout_mut() = Some(self.timeout);
        *request.body_mut() = has_body.then(|| bytes.into());
        Ok(request)
    }

    async fn url(&self, exchange: &Exchange) -> Result<Url, CamelError> {
        let url = Url::parse(&self.url.render_loading(exchange, append_segment).await?);
        let mut url = url.map_err(|error| {
            CamelError::InvalidMessage(format!("the URL is not valid: {error}").into())
        })?;
        for (name, value) in &self.query {
            let value = value.render_loading(exchange, Filled::verbatim).await?;
            url.query_pairs_mut().append_pair(name, &value);
        }
        Ok(url)
    }
}

fn append_segment(value: &str, url: &mut String) -> Result<(), CamelError> {
    // Even when escaped, these segments would move up the URL's path.
    if matches!(value, "." | "..") {
        return Err(CamelError::InvalidMessage(
            "`.` and `..` cannot be part of a URL's path".into(),
        ));
    }
    url.extend(utf8_percent_encode(value, ESCAPED));
    Ok(())
}

pub(super) fn check_url(url: &Filled) -> Result<(), &'static str> {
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
    Ok(())
}
