use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, Proxy};

use crate::{BoxError, Tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A pool of connections for HTTP sinks. Register one, and name it with `connection=`, for
/// certificates or a proxy. Other sinks share a pool that trusts the system's roots.
#[derive(Default)]
pub struct HttpClient {
    tls: Tls,
    proxy: Option<String>,
    pool: OnceLock<Client>,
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

    /// Sends every request through the proxy at this URL. The environment's is never used.
    #[must_use]
    pub fn proxy(self, url: impl Into<String>) -> Self {
        Self { proxy: Some(url.into()), ..self }
    }

    pub(super) fn pool(&self) -> Result<Client, BoxError> {
        if let Some(pool) = self.pool.get() {
            return Ok(pool.clone());
        }
        let mut tls = self.tls.client_config()?;
        tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        // A redirect would leave the fixed host.
        let mut builder = Client::builder()
            .tls_backend_preconfigured(tls)
            .redirect(Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .no_proxy();
        if let Some(url) = &self.proxy {
            builder = builder.proxy(Proxy::all(url).map_err(|_| "the proxy's URL is not valid")?);
        }
        let pool = builder.user_agent("camel-runtime").build()?;
        Ok(self.pool.get_or_init(|| pool).clone())
    }
}

impl fmt::Debug for HttpClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpClient").finish_non_exhaustive()
    }
}
