//! A client's configuration. The user's settings override our defaults, which override those from
//! the URL.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::client::ClientContext;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::error::KafkaError;

use crate::BoxError;
use crate::backend::net::{Credentials, Dialer, Host};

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
}

impl Settings {
    pub(super) fn new(
        dialer: &Dialer,
        defaults: &[(&str, &str)],
        given: &[(String, String)],
    ) -> Result<Self, BoxError> {
        let mut config = connection_config(dialer)?;
        for (name, value) in defaults {
            config.set(*name, *value);
        }
        for (name, value) in given {
            if RESERVED.contains(&canonical_name(name)) {
                return Err(format!("the Kafka setting `{name}` cannot be changed").into());
            }
            config.set(canonical_name(name), value);
        }
        config.set_log_level(RDKafkaLogLevel::Warning).create_native_config().map_err(explain)?;
        Ok(Self { config, timeout: dialer.timeout })
    }

    pub(super) fn with(mut self, name: &str, value: &str) -> Self {
        self.config.set(name, value);
        self
    }

    pub(super) fn create<C: ClientContext, T: FromClientConfigAndContext<C>>(
        &self,
        context: C,
    ) -> Result<T, BoxError> {
        self.config.create_with_context(context).map_err(explain)
    }
}

fn connection_config(dialer: &Dialer) -> Result<ClientConfig, BoxError> {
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
    if let Some(Credentials { user, password }) = &url.credentials {
        config
            .set("security.protocol", format!("sasl_{transport}"))
            .set("sasl.mechanism", "PLAIN")
            .set("sasl.username", user)
            .set("sasl.password", password);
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
        KafkaError::ClientConfig(_, _, name, _) => format!(
            "the Kafka setting `{name}` is unknown to librdkafka, or its value is not valid"
        )
        .into(),
        KafkaError::Nul(_) => "a Kafka setting holds a NUL".into(),
        other => other.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_replaces_our_default_under_any_of_its_names() {
        let dialer = Dialer::new("a://127.0.0.1", [("a", 1), ("as", 2)]).unwrap();
        for (given, ours, value) in [
            ("topic.partitioner", "partitioner", "fnv1a"),
            ("queue.buffering.max.ms", "linger.ms", "7"),
            ("topic.metadata.propagation.max.ms", "topic.metadata.propagation.max.ms", "7"),
        ] {
            let settings = Settings::new(&dialer, &[(ours, "0")], &[(given.into(), value.into())]);
            assert_eq!(settings.unwrap().config.get(ours), Some(value));
        }
    }
}
