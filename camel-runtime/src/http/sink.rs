use std::error::Error;
use std::time::{Duration, SystemTime};

use ::http::header::{ACCEPT_ENCODING, RETRY_AFTER};
use ::http::{HeaderMap, HeaderName, Method};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Client, Request, Response, Url};

use super::{HttpClient, HttpMethod, headers};
use crate::endpoint::template::Filled;
use crate::endpoint::{Template, uri_options};
use crate::setup::Resolved;
use crate::{Body, BoxError, CamelError, Exchange, HttpError, Setting, Setup, Sink};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// `https://host/path`: sends the message as a request, and goes on with the response. Each method is
/// the URI option of its name.
///
/// ```
/// use camel_runtime::prelude::*;
///
/// let route = route! {
///     from("direct:ship")
///         .redelivery(max = 5)
///         .to("https://carrier.example/parcels/${header.id}?method=PUT&query.speed=fast&header.Authorization=Bearer {{token}}")
/// };
/// ```
#[derive(Clone, Debug)]
pub struct HttpSink {
    url: Template,
    connection: Option<Setting<String>>,
    method: Option<Setting<HttpMethod>>,
    timeout: Setting<Duration>,
    max_response: Setting<usize>,
    query: Vec<(String, Template)>,
    headers: Vec<(String, Template)>,
    target: Resolved<Target>,
}

struct Target {
    pool: Client,
    url: Filled,
    method: Option<Method>,
    timeout: Duration,
    max_response: usize,
    query: Vec<(String, Filled)>,
    headers: Vec<(HeaderName, Filled)>,
}

impl HttpSink {
    /// `url` starts with `http://` or `https://`, and has no credentials or query.
    pub fn new(url: impl Into<Template>) -> Self {
        Self {
            url: url.into(),
            connection: None,
            method: None,
            timeout: Duration::from_secs(30).into(),
            max_response: (16 << 20).into(),
            query: Vec::new(),
            headers: Vec::new(),
            target: Resolved::pending(),
        }
    }

    uri_options! {
        /// The name under which an [`HttpClient`] is registered.
        connection: String;
        /// The default is `Post`, or `Get` if the body is empty.
        method: HttpMethod;
        /// For the whole request and response. The default is 30 seconds.
        timeout: Duration;
        /// A longer response is an error. The default is 16 MiB.
        max_response: usize;
    }

    /// Adds a parameter to the query: `query.NAME=VALUE` in a URI.
    #[must_use]
    pub fn query(mut self, name: impl Into<String>, value: impl Into<Template>) -> Self {
        self.query.push((name.into(), value.into()));
        self
    }

    /// Sets a header of the request, and not of the message: `header.NAME=VALUE` in a URI.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<Template>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    async fn call(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let target = self.target.get()?;
        exchange.input.body.load().await?;
        let mut response = target
            .pool
            .execute(target.request(exchange)?)
            .await
            .map_err(|error| self.explain(error))?;
        let (status, body) = (response.status(), read(&mut response, target.max_response).await);
        if !status.is_success() {
            let error = HttpError {
                status: status.as_u16(),
                retry_after: retry_after(response.headers()),
                body: body.ok().flatten().unwrap_or_default(),
            };
            // With these the server says that the trouble is its own.
            return Err(if matches!(error.status, 429 | 503) {
                CamelError::unavailable(&self.uri(), error).into()
            } else {
                error.into()
            });
        }
        let too_long = || {
            CamelError::LimitExceeded(format!(
                "the response of `{}` has more than its `max_response` of {} bytes",
                self.uri(),
                target.max_response
            ))
        };
        exchange.input.body = body.map_err(|error| self.explain(error))?.ok_or_else(too_long)?;
        let all = &mut exchange.input.headers;
        all.retain(|name, _| !response.headers().contains_key(name) || headers::stays_behind(name));
        for name in ["content-type", "content-encoding"]
            .into_iter()
            .filter(|name| !response.headers().contains_key(*name))
        {
            all.remove(name);
        }
        headers::received(response.headers(), &[], all);
        all.insert("CamelHttpResponseCode", i32::from(status.as_u16()));
        Ok(())
    }

    /// Without the URL, which may hold a secret.
    fn explain(&self, error: reqwest::Error) -> BoxError {
        let (is_outage, error) = (error.is_connect(), error.without_url());
        let causes: Vec<String> =
            std::iter::successors(Some(&error as &dyn Error), |error| (*error).source())
                .map(ToString::to_string)
                .collect();
        if is_outage {
            CamelError::unavailable(&self.uri(), causes.join(": ")).into()
        } else {
            causes.join(": ").into()
        }
    }
}

impl Target {
    fn request(&self, exchange: &Exchange) -> Result<Request, CamelError> {
        let url = Url::parse(&self.url.render(exchange, append_segment)?);
        let mut url = url.map_err(|error| {
            CamelError::InvalidMessage(format!("the URL is not valid: {error}"))
        })?;
        for (name, value) in &self.query {
            url.query_pairs_mut().append_pair(name, &value.render(exchange, Filled::verbatim)?);
        }
        let usual =
            if matches!(exchange.input.body, Body::Empty) { Method::GET } else { Method::POST };
        let mut request = Request::new(self.method.clone().unwrap_or(usual), url);
        let has_body = !matches!(*request.method(), Method::GET | Method::HEAD);
        let body = if has_body { &exchange.input.body } else { &Body::Empty };
        let mut all = headers::to_send(&exchange.input.headers, body, exchange.is_dead_letter())?;
        // It would be an earlier client's, and we do not decompress.
        all.remove(ACCEPT_ENCODING);
        for (name, value) in &self.headers {
            let mut value = headers::header_value(
                name.as_str(),
                value.render(exchange, Filled::verbatim)?.as_bytes(),
            )?;
            value.set_sensitive(true);
            all.try_insert(name, value)
                .map_err(|error| CamelError::LimitExceeded(error.to_string()))?;
        }
        (*request.headers_mut(), *request.timeout_mut()) = (all, Some(self.timeout));
        *request.body_mut() = has_body.then(|| body.to_bytes().map(Into::into)).transpose()?;
        Ok(request)
    }
}

fn append_segment(value: &str, url: &mut String) -> Result<(), CamelError> {
    // Escaped or not, these would lead out of the path.
    if matches!(value, "." | "..") {
        return Err(CamelError::InvalidMessage(
            "`.` and `..` cannot be part of a URL's path".into(),
        ));
    }
    url.extend(utf8_percent_encode(value, ESCAPED));
    Ok(())
}

/// `None` if it is too long.
async fn read(response: &mut Response, limit: usize) -> reqwest::Result<Option<Body>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if bytes.len() + chunk.len() > limit {
            return Ok(None);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(if bytes.is_empty() { Body::Empty } else { bytes.into() }))
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    text.parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(|| httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok())
}

fn check_url(url: &Filled) -> Result<(), &'static str> {
    let start = url.fixed_start();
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

#[diagnostic::do_not_recommend]
impl Sink for HttpSink {
    fn uri(&self) -> String {
        let url = self.url.to_string();
        let url = url.split('?').next().unwrap_or_default();
        // `start()` refuses credentials, and must not show them as it does.
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let host_start = rest
            .split('/')
            .next()
            .and_then(|authority| authority.rfind('@'))
            .map_or(0, |at| at + 1);
        format!("{scheme}://{}", &rest[host_start..])
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let url = self.url.resolve(setup)?;
        check_url(&url)?;
        let client = match &self.connection {
            Some(name) => setup.connection::<HttpClient>(&name.resolve(setup)?)?,
            None => setup.resources.shared(),
        };
        let query = self
            .query
            .iter()
            .map(|(name, value)| Ok((name.clone(), value.resolve(setup)?)))
            .collect::<Result<_, BoxError>>()?;
        let headers = self
            .headers
            .iter()
            .map(|(name, value)| Ok((name.parse()?, value.resolve(setup)?)))
            .collect::<Result<_, BoxError>>()?;
        self.target.set(Some(Target {
            pool: client.pool()?,
            url,
            method: self
                .method
                .as_ref()
                .map(|method| method.resolve(setup))
                .transpose()?
                .map(HttpMethod::get),
            timeout: self.timeout.resolve_duration(setup)?,
            max_response: self.max_response.resolve_size(setup)?,
            query,
            headers,
        }));
        Ok(())
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        Box::pin(self.call(exchange)).await
    }
}
