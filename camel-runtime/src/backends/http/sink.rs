use std::fmt;
use std::time::Duration;

use reqwest::Client;

use super::request::{Plan, check_url};
use super::response::{self, failure};
use super::{HttpClient, HttpMethod};
use crate::backend::{Resolved, refuse_markup_in_name, uri_options};
use crate::endpoint::Template;
use crate::{BoxError, CamelError, Exchange, Setting, Setup, Sink};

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
#[derive(Clone)]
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
    plan: Plan,
    max_response: usize,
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
        /// A longer response is not read, and using it is an error. The default is 16 MiB.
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

    async fn call(&self, exchange: &mut Exchange) -> Result<(), CamelError> {
        let Target { pool, plan, max_response } = self.target.get()?;
        let request = plan.request(exchange).await?;
        let method = request.method().clone();
        let response = pool.execute(request).await.map_err(|error| failure(&self.uri(), error))?;
        response::take(response, &method, *max_response, || self.uri(), &mut exchange.input).await
    }
}

#[diagnostic::do_not_recommend]
impl Sink for HttpSink {
    fn uri(&self) -> String {
        let url = self.url.to_string();
        let url = url.split('?').next().unwrap_or_default();
        // Remove any credentials. `start()` refuses a URL that has them, and its error shows this
        // URI.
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
        for (name, _) in self.query.iter().chain(&self.headers) {
            refuse_markup_in_name(name)?;
        }
        let client = match &self.connection {
            Some(name) => setup.connection::<HttpClient>(&name.resolve_text(setup)?)?,
            None => setup.shared(),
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
        let method = setup.optional(self.method.as_ref())?;
        let timeout = self.timeout.resolve_duration(setup)?;
        if timeout.is_zero() {
            return Err("`timeout` cannot be zero".into());
        }
        self.target.set(Some(Target {
            pool: client.pool(timeout)?,
            plan: Plan { url, method: method.map(HttpMethod::get), timeout, query, headers },
            max_response: self.max_response.resolve_size(setup)?,
        }));
        Ok(())
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        Ok(Box::pin(self.call(exchange)).await?)
    }
}

/// Omits the headers and the query, which may hold credentials.
impl fmt::Debug for HttpSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpSink").field("url", &self.uri()).finish_non_exhaustive()
    }
}
