use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use super::error_log::TOPIC_PROPAGATION;
use super::producers::Producers;
use super::settings::Settings;
use crate::backend::net::{Dialer, TokenCallback, TokenSource, dialer_settings};
use crate::{BoxError, CamelError, OidcClient};

/// How to reach a cluster. Register it as `"kafka"`, unless the endpoints say `connection=`. Each
/// source is a consumer of its own, and the sinks share a producer.
pub struct KafkaConnection {
    dialer: Dialer,
    settings: Vec<(String, String)>,
    tokens: Option<TokenSource>,
    producers: OnceLock<Arc<Producers>>,
}

dialer_settings!(KafkaConnection);

impl KafkaConnection {
    /// `kafka://host:9092` or, with TLS, `kafkas://host:9093`. It may hold `user:password@`, for SASL
    /// PLAIN, and several hosts with commas between. Nothing connects until `start()`.
    ///
    /// # Errors
    /// If the URL is not of that form.
    pub fn new(url: &str) -> Result<Self, CamelError> {
        let dialer = Dialer::new(url, [("kafka", 9092), ("kafkas", 9093)])?;
        if !dialer.url.path.is_empty() {
            return Err(CamelError::configuration("the URL of a Kafka cluster has no path"));
        }
        Ok(Self { dialer, settings: Vec::new(), tokens: None, producers: OnceLock::new() })
    }

    /// Passes a setting to librdkafka, such as `compression.type`. `start()` refuses one that is
    /// unknown, or that would give up a guarantee.
    #[must_use]
    pub fn set(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.push((name.into(), value.into()));
        self
    }

    /// Signs in by SASL OAUTHBEARER, with tokens from an OpenID Connect or OAuth 2 provider.
    #[must_use]
    #[allow(clippy::doc_markdown, reason = "these are names and not code")]
    pub fn oidc(self, client: OidcClient) -> Self {
        Self { tokens: Some(TokenSource::Oidc(client)), ..self }
    }

    /// Signs in by SASL OAUTHBEARER. `callback` gives a token and the time when it expires. Each
    /// client calls it at first, and again when four fifths of that time have passed. It gets the
    /// connection's `timeout`.
    #[must_use]
    pub fn token_from<F>(self, callback: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(String, SystemTime), BoxError>> + Send + 'static,
    {
        let callback: TokenCallback = Arc::new(move || Box::pin(callback()));
        Self { tokens: Some(TokenSource::Callback(callback)), ..self }
    }

    pub(super) fn producers(&self) -> Result<Arc<Producers>, BoxError> {
        let timeout = self.dialer.timeout;
        let settings = self.client_settings(&[
            ("enable.idempotence", "true"),
            ("acks", "all"),
            ("allow.auto.create.topics", "false"),
            // Leave the size limit to the broker. The client's default is lower, so it would refuse
            // to forward some records that it has received.
            ("message.max.bytes", "100000000"),
            ("partitioner", "murmur2_random"),
            ("message.timeout.ms", &timeout.as_millis().to_string()),
            // A send to a missing topic waits this long for the topic. It must be less than the
            // send's timeout, or a missing topic would look like an outage.
            (
                "topic.metadata.propagation.max.ms",
                &TOPIC_PROPAGATION.min(timeout / 2).as_millis().to_string(),
            ),
        ])?;
        Ok(Arc::clone(self.producers.get_or_init(|| Arc::new(Producers::new(settings)))))
    }

    pub(super) fn client_settings(&self, defaults: &[(&str, &str)]) -> Result<Settings, BoxError> {
        let tokens = self.tokens.as_ref().map(|source| source.callback(None)).transpose()?;
        Settings::new(&self.dialer, tokens, defaults, &self.settings)
    }
}
