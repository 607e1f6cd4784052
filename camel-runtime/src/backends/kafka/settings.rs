//! A client's configuration. The user's settings override our defaults, which override those from
//! the URL.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::client::ClientContext;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

use crate::BoxError;
use crate::backend::net::{Credentials, CredentialsCallback, Dialer, Host, TokenCallback};
use crate::backend::suggests_secret;

/// Settings that the user may not change, since the delivery guarantees depend on them. With a
/// value of zero, the last two would never commit and never time out.
const RESERVED: [&str; 11] = [
    "acks",
    "enable.idempotence",
    "transactional.id",
    "delivery.report.only.error",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "auto.offset.reset",
    "group.id",
    "bootstrap.servers",
    "auto.commit.interval.ms",
    "message.timeout.ms",
];

#[derive(Clone)]
pub(super) struct Settings {
    config: ClientConfig,
    pub(super) timeout: Duration,
    pub(super) credentials_from: Option<CredentialsCallback>,
    pub(super) tokens: Option<TokenCallback>,
}

impl Settings {
    pub(super) fn new(
        dialer: &Dialer,
        tokens: Option<TokenCallback>,
        defaults: &[(&str, &str)],
        given: &[(String, String)],
    ) -> Result<Self, BoxError> {
        let mut config = connection_config(dialer, tokens.is_some())?;
        for (name, value) in defaults {
            config.set(*name, *value);
        }
        for (name, value) in given {
            if RESERVED.contains(&canonical_name(name)) {
                return Err(format!("the Kafka setting `{name}` cannot be changed").into());
            }
            config.set(canonical_name(name), value);
        }
        // A broker that wants credentials just hangs up, which the client logs at this level.
        config.set_log_level(RDKafkaLogLevel::Info).create_native_config().map_err(explain)?;
        let credentials_from = dialer.credentials_from.clone();
        Ok(Self { config, timeout: dialer.timeout, credentials_from, tokens })
    }

    /// These settings, with the credentials that the user's callback gives now.
    pub(super) async fn with_fresh_credentials(&self) -> Result<Self, BoxError> {
        let Some(callback) = &self.credentials_from else { return Ok(self.clone()) };
        let Credentials { user, password } = callback.call(self.timeout).await?;
        Ok(self.clone().with("sasl.username", &user).with("sasl.password", &password))
    }

    /// Has the client log what it learns from metadata, which it reports in no other way.
    pub(super) fn with_metadata_log(mut self) -> Self {
        let asked = self.config.get("debug").map(|asked| format!("{asked},")).unwrap_or_default();
        self.config.set("debug", asked + "metadata").set_log_level(RDKafkaLogLevel::Debug);
        self
    }

    /// The client applies its limits on fetched records to each partition's queue, so this shares
    /// them out. A queue much smaller than one fetch would run dry.
    pub(super) fn shared_by(mut self, partitions: usize) -> Self {
        // The client would derive the size of a fetch, which serves all partitions, from one share.
        if self.config.get("fetch.max.bytes").is_none() {
            let queued =
                self.number("queued.max.messages.kbytes").unwrap_or(0).saturating_mul(1024);
            let record = self.number("message.max.bytes").unwrap_or(1_000_000);
            self.config.set("fetch.max.bytes", queued.min(50 << 20).max(record).to_string());
        }
        for (name, least) in [("queued.max.messages.kbytes", 1024), ("queued.min.messages", 2000)] {
            if let Some(whole) = self.number(name) {
                let share = (whole / partitions.max(1)).max(least).min(whole);
                self.config.set(name, share.to_string());
            }
        }
        self
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.config.get(name)
    }

    fn number(&self, name: &str) -> Option<usize> {
        self.config.get(name)?.parse().ok()
    }

    pub(super) fn has_consumer_protocol(&self) -> bool {
        self.config.get("group.protocol").is_some_and(|name| name.eq_ignore_ascii_case("consumer"))
    }

    pub(super) fn protocol_has(&self, part: &str) -> bool {
        self.config.get("security.protocol").is_some_and(|all| all.to_lowercase().contains(part))
    }

    pub(super) fn with(mut self, name: &str, value: &str) -> Self {
        self.config.set(name, value);
        self
    }

    /// As [`Self::with`], unless the user has given the setting.
    pub(super) fn with_default(self, name: &str, value: &str) -> Self {
        if self.config.get(name).is_some() { self } else { self.with(name, value) }
    }

    pub(super) fn create<C: ClientContext, T: FromClientConfigAndContext<C>>(
        &self,
        context: C,
    ) -> Result<T, BoxError> {
        self.config.create_with_context(context).map_err(explain)
    }
}

fn connection_config(dialer: &Dialer, has_tokens: bool) -> Result<ClientConfig, BoxError> {
    let Dialer { url, timeout, .. } = dialer;
    let tls = dialer.checked_tls()?;
    let hosts: Vec<String> = url.hosts.iter().map(Host::to_string).collect();
    let transport = if tls.is_some() { "ssl" } else { "plaintext" };
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", hosts.join(","))
        .set("socket.keepalive.enable", "true")
        .set("socket.timeout.ms", timeout.as_millis().clamp(2000, 300_000).to_string())
        .set("security.protocol", transport);
    let has_password = url.credentials.is_some() || dialer.credentials_from.is_some();
    if has_password && has_tokens {
        return Err("a Kafka connection signs in with credentials or with tokens, not both".into());
    }
    if has_password || has_tokens {
        config
            .set("security.protocol", format!("sasl_{transport}"))
            .set("sasl.mechanism", if has_tokens { "OAUTHBEARER" } else { "PLAIN" });
    }
    if let Some(Credentials { user, password }) = &url.credentials {
        config.set("sasl.username", user).set("sasl.password", password);
    }
    if let Some(tls) = tls {
        // `allow_self_signed` needs no setting: OpenSSL accepts a root as a server's certificate.
        if tls.allows_any_host_name() {
            config.set("ssl.endpoint.identification.algorithm", "none");
        }
        let (chain, key) = tls.identity_pem().unzip();
        for (name, pem) in
            [("ssl.ca.pem", tls.roots_pem()), ("ssl.certificate.pem", chain), ("ssl.key.pem", key)]
        {
            pem.map(|pem| config.set(name, String::from_utf8_lossy(&pem)));
        }
    }
    Ok(config)
}

/// The canonical name of a setting. If two aliases of one setting were set, either could win. A
/// topic setting may also have the prefix `topic.`.
fn canonical_name(name: &str) -> &str {
    let is_whole = |rest: &str| rest.starts_with("metadata.") || rest == "blacklist";
    match name.strip_prefix("topic.").filter(|rest| !is_whole(rest)).unwrap_or(name) {
        "request.required.acks" => "acks",
        "auto.commit.enable" => "enable.auto.commit",
        "metadata.broker.list" => "bootstrap.servers",
        "max.in.flight" => "max.in.flight.requests.per.connection",
        "sasl.mechanisms" => "sasl.mechanism",
        "queue.buffering.max.ms" => "linger.ms",
        "delivery.timeout.ms" => "message.timeout.ms",
        other => other,
    }
}

/// Rewords a configuration error, since the client's text quotes the value, which may be a
/// password.
fn explain(error: KafkaError) -> BoxError {
    match error {
        KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, _, name, _) => {
            format!("the Kafka setting `{name}` is unknown to librdkafka").into()
        }
        KafkaError::ClientConfig(_, cause, name, value) => {
            let cause = without_value(cause.trim(), &name, &value);
            let is_for_oidc = name.starts_with("sasl.oauthbearer.") && cause.contains("this build");
            let advice = if is_for_oidc { "; use the connection's `oidc` instead" } else { "" };
            format!("the Kafka setting `{name}` is refused: {cause}{advice}").into()
        }
        KafkaError::Nul(_) => "a Kafka setting holds a NUL".into(),
        other => other.into(),
    }
}

/// The client puts a value, or one item of a list, in quotes. It quotes the setting's name too.
fn without_value(cause: &str, name: &str, value: &str) -> String {
    let hide = |(index, part): (usize, &str)| {
        let is_quoted = index % 2 == 1;
        if is_quoted && part != name { "..".to_owned() } else { part.to_owned() }
    };
    let may_be_bare = !value.is_empty() && (suggests_secret(name) || value.contains('"'));
    let cause = if may_be_bare { cause.replace(value, "..") } else { cause.to_owned() };
    cause.split('"').enumerate().map(hide).collect::<Vec<_>>().join("\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partitions_share_the_limit_of_the_queues_but_not_of_a_fetch() {
        let dialer = Dialer::new("a://127.0.0.1", [("a", 1), ("as", 2)]).unwrap();
        let limits = |partitions, largest_record| {
            let ours =
                [("queued.max.messages.kbytes", "16384"), ("message.max.bytes", largest_record)];
            let settings = Settings::new(&dialer, None, &ours, &[]).unwrap().shared_by(partitions);
            ["queued.max.messages.kbytes", "fetch.max.bytes"]
                .map(|name| settings.number(name).unwrap())
        };
        assert_eq!(limits(4, "1000000"), [4096, 16 << 20]);
        // The client refuses a fetch that is smaller than the largest record.
        assert_eq!(limits(100, "30000000"), [1024, 30_000_000]);
    }

    #[test]
    fn a_setting_replaces_our_default_under_any_of_its_names() {
        let dialer = Dialer::new("a://127.0.0.1", [("a", 1), ("as", 2)]).unwrap();
        for (given, ours, value) in [
            ("topic.partitioner", "partitioner", "fnv1a"),
            ("queue.buffering.max.ms", "linger.ms", "7"),
            ("topic.metadata.propagation.max.ms", "topic.metadata.propagation.max.ms", "7"),
        ] {
            let settings =
                Settings::new(&dialer, None, &[(ours, "0")], &[(given.into(), value.into())]);
            assert_eq!(settings.unwrap().config.get(ours), Some(value));
        }
    }
}
