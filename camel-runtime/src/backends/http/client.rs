use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use reqwest::redirect::Policy;
use reqwest::{Client, Proxy, Url};

use super::base::Base;
use super::tokens::Tokens;
use crate::backend::net::{TokenCallback, TokenSource};
use crate::{BoxError, OidcClient, Tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A pool of connections for HTTP sinks. Register one, and name it with `connection=`, for
/// certificates, a proxy or tokens. Other sinks share a pool that trusts the system's roots.
#[derive(Default)]
pub struct HttpClient {
    tls: Tls,
    proxy: Option<String>,
    /// One client for each connect timeout, since that cannot be set on a single request.
    pools: Mutex<HashMap<Duration, Client>>,
    /// Each base URL that has tokens, as it was given.
    token_sources: Vec<(String, TokenSource)>,
    /// The same once they are resolved. All the sinks of this client share them.
    tokens: Mutex<Vec<Arc<Tokens>>>,
}

impl HttpClient {
    /// The system's roots, and no proxy.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// The certificates for `https:`.
    #[must_use]
    pub fn tls(self, tls: Tls) -> Self {
        Self { tls, ..self }
    }

    /// Sends every request through the proxy at this `http://` or `https://` URL. The environment's is never used.
    #[must_use]
    pub fn proxy(self, url: impl Into<String>) -> Self {
        Self { proxy: Some(url.into()), ..self }
    }

    /// Gives each request under the URL `base` a bearer token from an OAuth 2 provider, by the client
    /// credentials grant. See [`token_from`](Self::token_from) for when one is fetched.
    ///
    /// ```
    /// use camel_runtime::{HttpClient, OidcClient};
    ///
    /// let provider = OidcClient::new("https://login.example.com/token", "shop", "secret");
    /// let client = HttpClient::new().oidc("https://api.example.com/v1", provider.scope("orders"));
    /// ```
    #[must_use]
    #[allow(clippy::doc_markdown, reason = "these are names and not code")]
    pub fn oidc(mut self, base: impl Into<String>, provider: OidcClient) -> Self {
        self.token_sources.push((base.into(), TokenSource::Oidc(provider)));
        self
    }

    /// Gives each request under the URL `base` a bearer token. `callback` gives one, and the time when
    /// it expires.
    ///
    /// It is called for the first request, again when four fifths of that time have passed, and after
    /// a 401, whose request is then repeated once. One call runs at a time, within the sink's `timeout`.
    #[must_use]
    pub fn token_from<F>(
        mut self,
        base: impl Into<String>,
        callback: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(String, SystemTime), BoxError>> + Send + 'static,
    {
        let callback: TokenCallback = Arc::new(move || Box::pin(callback()));
        self.token_sources.push((base.into(), TokenSource::Callback(callback)));
        self
    }

    /// The tokens that a sink with these bases may need, those of the longest base first.
    pub(super) fn tokens_for(&self, bases: &[Base]) -> Result<Vec<Arc<Tokens>>, BoxError> {
        let mut all = self.tokens.lock();
        if all.len() != self.token_sources.len() {
            let resolve = |(base, source): &(String, TokenSource)| {
                let base = Base::parse(base).map_err(|it| format!("for the tokens: {it}"))?;
                Ok(Arc::new(Tokens::new(base, source.callback(self.resolve_proxy()?)?)))
            };
            *all = self.token_sources.iter().map(resolve).collect::<Result<_, BoxError>>()?;
            all.sort_by_key(|tokens| std::cmp::Reverse(tokens.base.url().path().len()));
        }
        let mut needed = all.clone();
        needed.retain(|tokens| bases.iter().any(|base| base.overlaps(&tokens.base)));
        if needed.is_empty() && !all.is_empty() {
            return Err("the connection has tokens only for other base URLs than this one".into());
        }
        Ok(needed)
    }

    fn resolve_proxy(&self) -> Result<Option<Proxy>, BoxError> {
        let Some(url) = &self.proxy else { return Ok(None) };
        // The client accepts any scheme, and silently bypasses a proxy whose scheme it does not know.
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let proxy = url.and_then(|url| Proxy::all(url).ok());
        Ok(Some(proxy.ok_or("expected an `http://` or `https://` URL for the proxy")?))
    }

    /// The client for requests with this `timeout`. Its connect timeout is shorter, so that a
    /// failure to connect can be told from a request that was sent and not answered.
    pub(super) fn pool(&self, timeout: Duration) -> Result<Client, BoxError> {
        let mut pools = self.pools.lock();
        let to_connect = CONNECT_TIMEOUT.min(timeout * 9 / 10);
        if let Some(pool) = pools.get(&to_connect) {
            return Ok(pool.clone());
        }
        let mut tls = self.tls.client_config()?;
        tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        // Redirects are not followed, since one could lead to a host that the route does not name.
        let mut builder = Client::builder()
            .tls_backend_preconfigured(tls)
            .redirect(Policy::none())
            .connect_timeout(to_connect)
            .no_proxy();
        if let Some(proxy) = self.resolve_proxy()? {
            builder = builder.proxy(proxy);
        }
        let pool = builder.user_agent("camel-runtime").build()?;
        pools.insert(to_connect, pool.clone());
        Ok(pool)
    }
}

impl fmt::Debug for HttpClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpClient").finish_non_exhaustive()
    }
}
