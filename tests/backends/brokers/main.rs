//! One contract on three real brokers, and what is special to Kafka and RabbitMQ. Each test has
//! queues of its own.

mod contract;
mod handing_back;
mod hazards_allowed;
mod kafka;
mod kit;
mod operating;
mod rabbitmq;
mod request_reply;
mod stubbed_requests;
mod stubs;
mod window;

mod jms {
    crate::contract::suite!(support::servers::ArtemisKind);
}

use camel_runtime::prelude::*;
use support::servers::{Broker, Kind};

/// Runs the `Peer` of this broker's folder in `java/`, whose messages must come back unchanged.
async fn check_with_java<K: Kind>(broker: &Broker<K>, out: &str, back: &str) {
    let mut peer = Broker::<K>::java("Peer");
    peer.args([&broker.port.to_string(), out, back]);
    let report = tokio::task::spawn_blocking(move || peer.output().unwrap()).await.unwrap();
    assert_eq!(
        String::from_utf8_lossy(&report.stdout),
        "checked\n",
        "{}",
        String::from_utf8_lossy(&report.stderr)
    );
}

async fn refusal(context: CamelContext, route: Route) -> String {
    context.add_route(route).unwrap();
    context.start().await.unwrap_err().to_string()
}

fn numbers(range: std::ops::Range<usize>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}
