//! Tokens from a callback, or from a provider by the client credentials grant of RFC 6749.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::redirect::Policy;
use reqwest::{Client, Proxy, RequestBuilder, Url};
use serde_json::Value;

use crate::backend::{BoxFuture, quoted};
use crate::{BoxError, Tls};

const MAX_ANSWER: usize = 1 << 20;
/// For a provider that does not say how long its token lasts.
const DEFAULT_LIFETIME: Duration = Duration::from_mins(5);
/// A token that is said to last longer is fetched again as if it lasted this long.
pub const MAX_TOKEN_LIFETIME: Duration = Duration::from_hours(24);
/// All but the characters that mean the same in every part of a URL or form.
pub const ESCAPED_IN_URL: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Gives a token, and the time when it expires.
pub type TokenCallback =
    Arc<dyn Fn() -> BoxFuture<'static, Result<(String, SystemTime), BoxError>> + Send + Sync>;

/// Where a connection gets its tokens.
pub enum TokenSource {
    /// The user's own code.
    Callback(TokenCallback),
    /// An identity provider.
    Oidc(OidcClient),
}

impl TokenSource {
    /// What fetches a token. A provider is reached through `proxy`, if there is one.
    ///
    /// # Errors
    /// If the provider's URL or certificates are not valid.
    pub fn callback(&self, proxy: Option<Proxy>) -> Result<TokenCallback, BoxError> {
        match self {
            Self::Callback(callback) => Ok(Arc::clone(callback)),
            Self::Oidc(client) => client.callback(proxy),
        }
    }
}

/// A client of an identity provider, for the method `oidc` of `HttpClient` and of `KafkaConnection`.
///
/// ```
/// use camel_runtime::OidcClient;
///
/// let client = OidcClient::new("https://login.example.com/token", "billing", "secret").scope("orders");
/// ```
#[derive(Clone)]
pub struct OidcClient {
    token_url: String,
    id: String,
    secret: String,
    parameters: Vec<(String, String)>,
    tls: Tls,
}

impl OidcClient {
    /// The provider's token endpoint, and the client's id and secret. `start()` checks the URL.
    pub fn new(
        token_url: impl Into<String>,
        id: impl Into<String>,
        secret: impl Into<String>,
    ) -> Self {
        Self {
            token_url: token_url.into(),
            id: id.into(),
            secret: secret.into(),
            parameters: vec![("grant_type".into(), "client_credentials".into())],
            tls: Tls::new(),
        }
    }

    /// The scopes to ask for, with spaces between.
    #[must_use]
    pub fn scope(self, scope: impl Into<String>) -> Self {
        self.parameter("scope", scope)
    }

    /// Adds a parameter that the provider wants, such as `audience`.
    #[must_use]
    pub fn parameter(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.parameters.push((name.into(), value.into()));
        self
    }

    /// The certificates for an `https://` endpoint. By default it trusts the system's roots.
    #[must_use]
    pub fn tls(self, tls: Tls) -> Self {
        Self { tls, ..self }
    }

    fn callback(&self, proxy: Option<Proxy>) -> Result<TokenCallback, BoxError> {
        let url = Url::parse(&self.token_url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or("expected an `https://` or `http://` URL for the token endpoint")?;
        // A redirect is not followed, since it could take the secret to another host.
        let mut http = Client::builder()
            .tls_backend_preconfigured(self.tls.client_config()?)
            .redirect(Policy::none())
            .no_proxy()
            .pool_max_idle_per_host(0);
        if let Some(proxy) = proxy {
            http = http.proxy(proxy);
        }
        let http = http.build()?;
        let encode = |text: &str| utf8_percent_encode(text, ESCAPED_IN_URL).to_string();
        let field =
            |(name, value): &(String, String)| format!("{}={}", encode(name), encode(value));
        let form = self.parameters.iter().map(field).collect::<Vec<_>>().join("&");
        let id = encode(&self.id);
        let secret = encode(&self.secret);
        Ok(Arc::new(move || {
            let request = http
                .post(url.clone())
                .basic_auth(&id, Some(&secret))
                .header("accept", "application/json")
                .header("content-type", "application/x-www-form-urlencoded")
                .body(form.clone());
            Box::pin(ask(request))
        }))
    }
}

async fn ask(request: RequestBuilder) -> Result<(String, SystemTime), BoxError> {
    let asked_at = SystemTime::now();
    let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        if body.len() + chunk.len() > MAX_ANSWER {
            return Err(format!("the token endpoint's answer exceeds {MAX_ANSWER} bytes").into());
        }
        body.extend_from_slice(&chunk);
    }
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    let status = response.status();
    let Some(token) = answer["access_token"].as_str().filter(|_| status.is_success()) else {
        // Only the standard code is shown, since the rest of an answer could echo the secret.
        let code = answer["error"].as_str().map_or("no token".into(), quoted);
        return Err(format!("the token endpoint answered {status}, with {code}").into());
    };
    // Some providers send the number as text.
    let expires_in = &answer["expires_in"];
    let seconds = expires_in.as_u64().or_else(|| expires_in.as_str()?.parse().ok());
    let lifetime = seconds.map_or(DEFAULT_LIFETIME, Duration::from_secs).min(MAX_TOKEN_LIFETIME);
    Ok((token.to_owned(), asked_at + lifetime))
}

impl fmt::Debug for OidcClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OidcClient").field("id", &self.id).finish_non_exhaustive()
    }
}
