use std::fmt;
use std::time::Duration;

use reqwest::Client;

use super::address::Address;
use super::call::{Caller, Transport};
use super::content::Reading;
use super::query::Query;
use super::request::{MethodChoice, Plan};
use super::response::Responses;
use super::statuses::{StatusList, Statuses};
use super::to_url::UrlOptions;
use super::{HttpClient, HttpMethod, stub};
use crate::backend::{
    Overlap, Resolved, SentHeaders, refuse_markup_in_name, resolve_charset, uri_options,
};
use crate::endpoint::Template;
use crate::{BoxError, CamelError, Exchange, MockEndpoint, Setting, Setup, Sink};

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
    decompress: Setting<bool>,
    charset: Option<Setting<String>>,
    follow_redirects: Setting<bool>,
    accept_status: Option<Setting<String>>,
    retry_status: Option<Setting<String>>,
    outage_status: Option<Setting<String>>,
    headers: Option<Setting<String>>,
    query: Vec<(String, Template)>,
    own_headers: Vec<(String, Template)>,
    /// Only the sink of `to_url` has these.
    pub(super) url_options: Option<UrlOptions>,
    caller: Resolved<Caller>,
    pool: Resolved<Client>,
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
            decompress: true.into(),
            charset: None,
            follow_redirects: false.into(),
            accept_status: None,
            retry_status: None,
            outage_status: None,
            headers: None,
            query: Vec::new(),
            own_headers: Vec::new(),
            url_options: None,
            caller: Resolved::pending(),
            pool: Resolved::pending(),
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
        /// Whether a response with `Content-Encoding: gzip` is unpacked. The default is true.
        decompress: bool;
        /// The encoding of responses, in place of any that they declare.
        charset: String;
        /// Whether redirects to the same scheme, host and port are followed. The default is false.
        follow_redirects: bool;
        /// The statuses, beside 2xx, that are no error, as in `404,409` or `300-499`.
        accept_status: String;
        /// The statuses that `redelivery` retries, beside outages. The default is `408,409,423,425,500,502,504,506-599`.
        retry_status: String;
        /// The statuses, beside 429 and 503, that are outages.
        outage_status: String;
        /// The message's headers to send, with commas between; a `*` may end a name. The default is
        /// all that are not secret.
        headers: String;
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
        self.own_headers.push((name.into(), value.into()));
        self
    }

    async fn call(&self, exchange: &mut Exchange) -> Result<(), CamelError> {
        let caller = self.caller.get()?;
        let request = caller.plan.request(exchange).await?;
        let method = request.method().clone();
        let followed = caller.follow(&mut Transport::Network(self.pool.get()?), request).await;
        caller.responses.take(followed, &method, || caller.uri.clone(), &mut exchange.input).await
    }

    fn resolve_caller(
        &self,
        address: Address,
        client: &HttpClient,
        setup: &mut Setup,
    ) -> Result<Caller, BoxError> {
        for (name, _) in self.query.iter().chain(&self.own_headers) {
            refuse_markup_in_name(name)?;
        }
        let headers = self
            .own_headers
            .iter()
            .map(|(name, value)| {
                let value = value.resolve(setup)?;
                // A key that is read from a file often ends in a line break, and would fail every message.
                super::headers::header_value(name, value.fixed_parts().as_bytes())?;
                Ok((name.parse()?, value))
            })
            .collect::<Result<_, BoxError>>()?;
        let timeout = self.timeout.resolve_duration(setup)?;
        if timeout.is_zero() {
            return Err("`timeout` cannot be zero".into());
        }
        Ok(Caller {
            uri: self.uri(),
            tokens: client.tokens_for(&address.bases)?,
            responses: self.resolve_responses(&address, setup)?,
            plan: Plan {
                address,
                method: self.resolve_method(setup)?,
                timeout,
                query: Query::resolve(&self.query, self.url_options.as_ref(), setup)?,
                headers,
                sent: SentHeaders::resolve(self.headers.as_ref(), setup)?,
            },
            follows_redirects: self.follow_redirects.resolve(setup)?,
        })
    }

    fn resolve_address(&self, setup: &mut Setup) -> Result<Address, BoxError> {
        match &self.url_options {
            Some(options) => options.address(&self.url, setup),
            None => Address::whole(&self.url, setup),
        }
    }

    fn resolve_method(&self, setup: &mut Setup) -> Result<MethodChoice, BoxError> {
        if let Some(name) = self.url_options.as_ref().and_then(|options| options.method.as_ref()) {
            return Ok(MethodChoice::FromMessage(name.resolve(setup)?));
        }
        let Some(method) = setup.optional(self.method.as_ref())? else {
            return Ok(MethodChoice::ByBody);
        };
        Ok(MethodChoice::Fixed(method.get().ok_or("the method `any` is for a source")?))
    }

    fn resolve_responses(&self, address: &Address, setup: &Setup) -> Result<Responses, BoxError> {
        let list = |option, given: &Option<_>| StatusList::resolve(option, given.as_ref(), setup);
        Ok(Responses {
            reading: Reading {
                limit: self.max_response.resolve_size(setup)?,
                decompress: self.decompress.resolve(setup)?,
                charset: resolve_charset(self.charset.as_ref(), setup)?,
            },
            statuses: Statuses {
                accepted: list("accept_status", &self.accept_status)?,
                retried: list("retry_status", &self.retry_status)?,
                outages: list("outage_status", &self.outage_status)?,
            },
            clears_location: address.has_configured_start(),
        })
    }
}

#[diagnostic::do_not_recommend]
impl Sink for HttpSink {
    const OVERLAP: Overlap = Overlap::Unordered;

    fn uri(&self) -> String {
        if let Some(options) = &self.url_options {
            return options.uri(&self.url);
        }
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
        let address = self.resolve_address(setup)?;
        let client = match &self.connection {
            Some(name) => setup.connection::<HttpClient>(&name.resolve_text(setup)?)?,
            None => setup.shared(),
        };
        let caller = self.resolve_caller(address, &client, setup)?;
        self.pool.set(Some(client.pool(caller.plan.timeout)?));
        self.caller.set(Some(caller));
        Ok(())
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        Ok(Box::pin(self.call(exchange)).await?)
    }

    fn prepare_stub(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let address = self.resolve_address(setup)?;
        // A test need not register the connection. If it does, the stub knows which URLs have tokens.
        let name = setup.optional(self.connection.as_ref())?;
        let client = name.and_then(|name| setup.connection::<HttpClient>(&name).ok());
        let caller = self.resolve_caller(address, &client.unwrap_or_default(), setup)?;
        self.caller.set(Some(caller));
        Ok(())
    }

    async fn send_to_stub(
        &self,
        exchange: &mut Exchange,
        stub: &MockEndpoint,
    ) -> Result<(), BoxError> {
        Ok(stub::call(self.caller.get()?, exchange, stub).await?)
    }
}

/// Omits the headers and the query, which may hold credentials.
impl fmt::Debug for HttpSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpSink").field("url", &self.uri()).finish_non_exhaustive()
    }
}
