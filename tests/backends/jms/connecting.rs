use std::time::Duration;

use camel_runtime::prelude::*;
use support::or_skip;
use support::servers::{Artemis, Proxy, eventually, free_port};

use crate::{arrived, texts};

async fn started(
    connection: JmsConnection,
    queue: &str,
) -> Result<(CamelContext, Producer), CamelError> {
    let (context, queue) = (CamelContext::new(), endpoint::Jms::queue(queue));
    context.register_connection("jms", connection)?;
    context.add_route(route! { from(queue.clone()).allow(poison_message).to("mock:out") })?;
    let producer = context.producer(queue)?;
    context.start().await?;
    Ok((context, producer))
}

#[tokio::test]
async fn hosts_are_tried_in_order_and_with_none_start_fails() {
    let (broker, dead) = (or_skip!(Artemis::shared()), format!("amqp://127.0.0.1:{}", free_port()));
    started(JmsConnection::new(&format!("{dead},127.0.0.1:{}", broker.port)).unwrap(), "second")
        .await
        .unwrap();
    let error = started(JmsConnection::new(&dead).unwrap(), "none").await.unwrap_err();
    assert!(error.to_string().contains("cannot connect to 127.0.0.1"), "{error}");
}

#[tokio::test]
async fn after_a_restart_both_ends_reconnect_and_only_persistent_messages_are_left() {
    let broker = or_skip!(Artemis::start());
    let (context, queue) =
        started(JmsConnection::new(&broker.url()).unwrap(), "live").await.unwrap();
    for (body, sink) in [
        ("kept", endpoint!("jms:queue:stored")),
        ("lost", endpoint!("jms:queue:stored?persistent=false")),
    ] {
        context.producer(sink).unwrap().send(Message::new(body)).await.unwrap();
    }
    broker.kill();
    assert!(matches!(queue.send(Message::new("refused")).await, Err(CamelError::Unavailable(_))));
    broker.revive();
    eventually("a send went through", async || queue.send(Message::new("after")).await.is_ok())
        .await;
    assert_eq!(arrived(&context, "out", 1).await, ["after"]);
    assert_eq!(texts(&broker.drain("stored").await), ["kept"]);
}

#[tokio::test]
async fn a_connection_that_has_gone_silent_is_replaced() {
    let broker = or_skip!(Artemis::shared());
    let proxy = Proxy::to(broker.port).await;
    let connection = JmsConnection::new(&format!("amqp://127.0.0.1:{}", proxy.port)).unwrap();
    let (context, queue) =
        started(connection.timeout(Duration::from_secs(4)), "silent").await.unwrap();
    proxy.go_silent();
    assert!(matches!(
        queue.send(Message::new("unconfirmed")).await,
        Err(CamelError::Unavailable(_))
    ));
    eventually("a send went through", async || queue.send(Message::new("after")).await.is_ok())
        .await;
    assert!(arrived(&context, "out", 2).await.contains(&"after".to_owned()));
}
