mod offsets;
mod records;

crate::contract::suite!(support::servers::KafkaKind);

use camel_runtime::prelude::*;
use support::servers::Kafka;

async fn send_keyed(
    broker: &Kafka,
    topic: &str,
    records: impl IntoIterator<Item = (String, usize)>,
) {
    let context = broker.context();
    context
        .add_route(route! { from("direct:in").to("kafka:${header.topic}?key=${header.key}") })
        .unwrap();
    let producer = context.producer(endpoint!("direct:in")).unwrap();
    context.start().await.unwrap();
    for (key, body) in records {
        producer
            .send(Message::new(body).with_header("topic", topic).with_header("key", key))
            .await
            .unwrap();
    }
}
