use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::redirect::Policy;
use reqwest::{Client, Proxy, Url};

use crate::{BoxError, Tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A pool of connections for HTTP sinks. Register one, and name it with `connection=`, for
/// certificates or a proxy. Other sinks share a pool that trusts the system's roots.
#[derive(Default)]
pub struct HttpClient {
    tls: Tls,
    proxy: Option<String>,
    /// One client for each connect timeout, since that cannot be set on a single request.
    pools: Mutex<HashMap<Duration, Client>>,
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
        if let Some(url) = &self.proxy {
            // The client accepts any scheme, and silently bypasses a proxy whose scheme it does not
            // know.
            let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            let proxy = url.and_then(|url| Proxy::all(url).ok());
            builder = builder
                .proxy(proxy.ok_or("expected an `http://` or `https://` URL for the proxy")?);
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
