use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::ClientConfig;
use rdkafka::client::{Client, ClientContext};
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use super::sink::Producers;
use crate::logging::{LogLevel, log};
use crate::net::{Credentials, Dialer, Host, dialer_settings};
use crate::{BoxError, CamelError};

/// Our promises rest on these.
const RESERVED: [&str; 12] = [
    "acks",
    "request.required.acks",
    "enable.idempotence",
    "transactional.id",
    "delivery.report.only.error",
    "enable.auto.commit",
    "auto.commit.enable",
    "enable.auto.offset.store",
    "auto.offset.reset",
    "group.id",
    "bootstrap.servers",
    "metadata.broker.list",
];

/// How to reach a cluster. Register it as `"kafka"`, unless the endpoints say `connection=`. Each
/// source is a consumer of its own, and the sinks share a producer.
pub struct KafkaConnection {
    dialer: Dialer,
    settings: Vec<(String, String)>,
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
        Ok(Self { dialer, settings: Vec::new(), producers: OnceLock::new() })
    }

    /// Passes a setting to librdkafka, such as `compression.type`. `start()` refuses one that is
    /// unknown, or that would give up a guarantee.
    #[must_use]
    pub fn set(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.push((name.into(), value.into()));
        self
    }

    pub(super) fn producers(&self) -> Result<Arc<Producers>, BoxError> {
        let settings = self.client_settings(&[
            ("enable.idempotence", "true"),
            ("acks", "all"),
            ("allow.auto.create.topics", "false"),
            // The broker decides. The client's own limit is lower, so some records could not be sent on.
            ("message.max.bytes", "100000000"),
            ("partitioner", "murmur2_random"),
            // Each send waits for its answer, so lingering would slow every exchange.
            ("linger.ms", "0"),
            ("message.timeout.ms", &self.dialer.timeout.as_millis().to_string()),
        ])?;
        Ok(Arc::clone(self.producers.get_or_init(|| Arc::new(Producers::new(settings)))))
    }

    pub(super) fn client_settings(&self, defaults: &[(&str, &str)]) -> Result<Settings, BoxError> {
        let (Dialer { url, timeout, .. }, mut config) = (&self.dialer, ClientConfig::new());
        let tls = self.dialer.checked_tls()?;
        config.set(
            "bootstrap.servers",
            url.hosts.iter().map(Host::to_string).collect::<Vec<_>>().join(","),
        );
        config
            .set("socket.keepalive.enable", "true")
            .set("socket.timeout.ms", timeout.as_millis().clamp(2000, 300_000).to_string());
        let transport = if tls.is_some() { "ssl" } else { "plaintext" };
        config.set("security.protocol", transport);
        if let Some(Credentials { user, password }) = &url.credentials {
            config
                .set("security.protocol", format!("sasl_{transport}"))
                .set("sasl.username", user)
                .set("sasl.password", password);
            config.set("sasl.mechanism", "PLAIN");
        }
        if let Some(tls) = tls {
            let (chain, key) = tls.identity.unzip();
            for (name, pem) in
                [("ssl.ca.pem", tls.roots), ("ssl.certificate.pem", chain), ("ssl.key.pem", key)]
            {
                pem.map(|pem| config.set(name, String::from_utf8_lossy(&pem)));
            }
        }
        for (name, value) in defaults {
            config.set(*name, *value);
        }
        for (name, value) in &self.settings {
            let name = main_name(name);
            if RESERVED.contains(&name) {
                return Err(format!("the Kafka setting `{name}` cannot be changed").into());
            }
            config.set(name, value);
        }
        config.set_log_level(RDKafkaLogLevel::Warning).create_native_config().map_err(explain)?;
        Ok(Settings { config, timeout: *timeout })
    }
}

/// Of two names for one setting, either could win.
fn main_name(name: &str) -> &str {
    match name.trim_start_matches("topic.") {
        "sasl.mechanisms" => "sasl.mechanism",
        "queue.buffering.max.ms" => "linger.ms",
        "delivery.timeout.ms" => "message.timeout.ms",
        other => RESERVED.into_iter().find(|reserved| *reserved == other).unwrap_or(name),
    }
}

/// The client's own text has the value, which may be a password.
fn explain(error: KafkaError) -> BoxError {
    match error {
        KafkaError::ClientConfig(_, _, name, _) => format!(
            "the Kafka setting `{name}` is unknown to librdkafka, or its value is not valid"
        )
        .into(),
        KafkaError::Nul(_) => "a Kafka setting holds a NUL".into(),
        other => other.into(),
    }
}

#[derive(Clone)]
pub(super) struct Settings {
    config: ClientConfig,
    pub(super) timeout: Duration,
}

impl Settings {
    pub(super) fn create<C: ClientContext, T: FromClientConfigAndContext<C>>(
        &self,
        context: C,
    ) -> Result<T, BoxError> {
        self.config.create_with_context(context).map_err(explain)
    }
}

/// Logs what the client reports, and remembers the last of it, which says why a request timed out.
#[derive(Clone, Default)]
pub(super) struct Troubles(Arc<Mutex<Option<(Instant, String)>>>);

impl Troubles {
    pub(super) fn note(&self, reason: &str) {
        const QUIET: Duration = Duration::from_secs(5);
        let mut last = self.0.lock();
        let logged =
            last.as_ref().map(|(logged, _)| *logged).filter(|logged| logged.elapsed() < QUIET);
        if logged.is_none() {
            log(LogLevel::Warn, None, format_args!("Kafka: {reason}"));
        }
        *last = Some((logged.unwrap_or_else(Instant::now), reason.to_owned()));
    }

    /// Blocks until the cluster has answered, and has the topic.
    pub(super) fn reach(
        &self,
        client: &Client<impl ClientContext>,
        topic: Option<&str>,
        timeout: Duration,
        serve_events: impl Fn(),
    ) -> Result<(), BoxError> {
        const SETTLING: Duration = Duration::from_secs(3);
        let began = Instant::now();
        loop {
            let metadata = client.fetch_metadata(topic, timeout).map_err(|error| {
                serve_events();
                format!(
                    "cannot reach the cluster: {}",
                    self.0.lock().take().map_or_else(|| error.to_string(), |(_, reason)| reason)
                )
            })?;
            match metadata
                .topics()
                .iter()
                .filter(|_| topic.is_some())
                .find_map(rdkafka::metadata::MetadataTopic::error)
                .map(RDKafkaErrorCode::from)
            {
                None | Some(RDKafkaErrorCode::LeaderNotAvailable) => return Ok(()),
                // It may just have been made.
                Some(RDKafkaErrorCode::UnknownTopicOrPartition) if began.elapsed() < SETTLING => {
                    std::thread::sleep(SETTLING / 20);
                }
                Some(code) => return Err(format!("the cluster refused the topic: {code}").into()),
            }
        }
    }
}

impl ClientContext for Troubles {
    fn error(&self, error: KafkaError, reason: &str) {
        // That one follows the error that says why.
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            self.note(reason);
        }
    }

    fn log(&self, _: RDKafkaLogLevel, facility: &str, text: &str) {
        log(LogLevel::Debug, None, format_args!("Kafka: {facility}: {text}"));
    }
}
