use std::time::Duration;

use camel_runtime::prelude::*;

/// Copies the topic `in` to `out`, with each record's place. `name` is the member's
/// `group.instance.id`, or `-` for none.
pub async fn copy(url: &str, name: &str, exactly_once: &str) -> Result<(), BoxError> {
    let mut connection = KafkaConnection::new(url)?
        .set("session.timeout.ms", "4000")
        .set("heartbeat.interval.ms", "200")
        .set("reconnect.backoff.max.ms", "500")
        .set("transaction.timeout.ms", "5000");
    if name != "-" {
        connection = connection.set("group.instance.id", name);
    }
    let context = CamelContext::new();
    context.register_connection("kafka", connection)?;
    let source = endpoint!("kafka:in?group=in").exactly_once(exactly_once.parse::<bool>()?);
    context.add_route(route! {
        from(source).window(500).dead_letter("kafka:dead")
            // Without some work, a fault would mostly come when there is nothing left to do.
            .process(|_| { std::thread::sleep(Duration::from_micros(400)); Ok(()) })
            .set_body("${header.CamelKafkaPartition} ${header.CamelKafkaOffset} ${body}")
            .to("kafka:out?key=${header.CamelKafkaPartition}")
    })?;
    Ok(context.run().await?)
}
