use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use camel_runtime::Tls;
use camel_runtime::prelude::*;

use super::broker::{Broker, Kind, Launch, Reading};
use super::{Certificates, free_port};

/// `java/kafka/Broker.java`, running. It also knows `create TOPIC PARTITIONS`, `commit TOPIC OFFSET`,
/// `committed TOPIC PARTITION` and the other commands in its `answer`.
pub type Kafka = Broker<KafkaKind>;

pub struct KafkaKind;

impl Kind for KafkaKind {
    const NAME: &str = "kafka";
    const URL_SCHEME: &str = "kafka";
    type Endpoint = endpoint::Kafka;

    fn shared() -> &'static OnceLock<Kafka> {
        static SHARED: OnceLock<Kafka> = OnceLock::new();
        &SHARED
    }

    fn launch(folder: &Path, port: u16, certificates: Option<&Certificates>) -> Option<Launch> {
        let mut command = Kafka::java("Broker");
        command.arg(folder).arg(port.to_string());
        command.args([(); 4].map(|()| free_port().to_string()));
        command.args(certificates.map(|certificates| certificates.path("store.p12")));
        Some(Launch { command, _helper: None })
    }

    fn connect(context: &CamelContext, url: &str, tls: Option<Tls>, timeout: Duration) {
        let connection = KafkaConnection::new(url)
            .unwrap()
            .set("session.timeout.ms", "4000")
            .set("heartbeat.interval.ms", "200")
            .set("reconnect.backoff.max.ms", "500")
            .timeout(timeout);
        context
            .register_connection(Self::NAME, tls.into_iter().fold(connection, KafkaConnection::tls))
            .unwrap();
    }

    fn endpoint(name: &str, reading: Reading) -> Self::Endpoint {
        endpoint::Kafka::new(name)
            .group(name)
            .ack(reading.ack)
            .prefetch(reading.prefetch)
            .redelivery_delay(reading.redelivery_delay)
    }
}
