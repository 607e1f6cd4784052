use std::time::Duration;

use camel_runtime::prelude::*;
use support::servers::{Proxy, Rabbitmq, eventually};
use support::{Latch, Logs, arrived, or_skip, texts};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{check_with_java, refusal};

crate::contract::suite!(support::servers::RabbitmqKind);

fn through(port: u16) -> CamelContext {
    let (context, connection) = (
        CamelContext::new(),
        RabbitmqConnection::new(&format!("amqp://127.0.0.1:{port}")).unwrap(),
    );
    context.register_connection("rabbitmq", connection.timeout(Duration::from_secs(3))).unwrap();
    context
}

#[tokio::test]
async fn properties_and_typed_headers_cross_to_and_from_java() {
    let broker = or_skip!(Rabbitmq::shared());
    let route = route! {
        from("rabbitmq:queue:java.out?declare=classic").allow(poison_message).to("mock:seen").to("rabbitmq:queue:java.back?declare=classic")
    };
    let context = broker.run([route]).await;
    check_with_java(broker, "java.out", "java.back").await;
    let seen = context.mock("seen").received().remove(0).headers;
    for (name, value) in [
        ("CamelRabbitmqMessageId", "id-1"),
        ("CamelRabbitmqRoutingKey", "java.out"),
        ("nested", r#"{"list":["a",1,true]}"#),
    ] {
        assert_eq!(seen.get(name).unwrap().to_string(), value);
    }
}

#[tokio::test]
async fn an_exchange_routes_by_its_bindings_and_what_is_unroutable_is_an_error() {
    let broker = or_skip!(Rabbitmq::shared());
    let reading = route! {
        from("rabbitmq:queue:bound?declare=classic&bind=events&exchange_type=topic&binding_keys=orders.eu,*.us").allow(poison_message).to("mock:out")
    };
    let context = broker.run([reading]).await;
    let events =
        context.producer(endpoint!("rabbitmq:exchange:events?routing_key=orders.${body}")).unwrap();
    let send = |region| events.send(Message::new(region));
    let (eu, moon, us, steering) = tokio::join!(send("eu"), send("moon"), send("us"), send("x.us"));
    assert!(eu.is_ok() && us.is_ok());
    assert!(moon.unwrap_err().to_string().contains("unroutable"));
    assert!(matches!(steering, Err(CamelError::InvalidMessage(_))));
    assert_eq!(arrived(&context, "out", 2).await.len(), 2);
}

#[tokio::test]
async fn start_refuses_what_is_missing_or_of_another_type() {
    let broker = or_skip!(Rabbitmq::shared());
    broker.send("replicated", []).await;
    for (route, cause) in [
        (
            route! { from("rabbitmq:queue:missing").allow(poison_message).stop() },
            "no queue 'missing'",
        ),
        (route! { from("direct:in").to("rabbitmq:exchange:missing") }, "no exchange 'missing'"),
        (
            route! { from("direct:in").to("rabbitmq:queue:replicated?declare=classic") },
            "x-queue-type",
        ),
    ] {
        let error = refusal(broker.context(), route).await;
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_message_beyond_the_protocol_fails_alone_and_is_no_outage() {
    let broker = or_skip!(Rabbitmq::shared());
    let queue = broker.run([]).await.producer(broker.queue("limits")).unwrap();
    eventually("the queue was declared", async || queue.send(Message::new("first")).await.is_ok())
        .await;
    let long = "x".repeat(256);
    for (name, value) in [
        (&*long, "a"),
        ("CamelRabbitmqMessageId", &long),
        ("a", &long.repeat(600)),
        ("CamelRabbitmqExpiration", "soon"),
        ("CamelRabbitmqPriority", "256"),
    ] {
        let (bad, good) = tokio::join!(
            queue.send(Message::new("bad").with_header(name, value)),
            queue.send(Message::new("good"))
        );
        assert!(
            good.is_ok() && matches!(bad, Err(CamelError::InvalidMessage(_))),
            "{name}: {bad:?}"
        );
    }
    assert_eq!(broker.drain("limits").await.len(), 6);
}

#[tokio::test]
async fn a_declared_queue_that_is_deleted_is_declared_again() {
    let (broker, _quiet) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    let context = broker.run([route! { from("rabbitmq:queue:deleted?declare=classic").allow(poison_message).to("mock:out") }]).await;
    broker.until_read_by("deleted", 1).await;
    broker.ask("delete", "deleted");
    broker.until_read_by("deleted", 1).await;
    broker.send_to(endpoint!("rabbitmq:queue:deleted"), [Message::new("after")]).await;
    assert_eq!(arrived(&context, "out", 1).await, ["after"]);
}

#[tokio::test]
async fn a_connection_that_has_gone_silent_is_replaced() {
    let (broker, _quiet) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    let proxy = Proxy::to(broker.port).await;
    let context = through(proxy.port);
    context
        .add_route(route! { from(broker.queue("silent")).allow(poison_message).to("mock:out") })
        .unwrap();
    let queue = context.producer(broker.queue("silent")).unwrap();
    context.start().await.unwrap();
    broker.until_read_by("silent", 1).await;
    proxy.go_silent();
    assert!(matches!(
        queue.send(Message::new("unconfirmed")).await,
        Err(CamelError::Unavailable(_))
    ));
    eventually("a send went through", async || queue.send(Message::new("after")).await.is_ok())
        .await;
    assert!(arrived(&context, "out", 2).await.contains(&"after".to_owned()));
}

/// Passes one connection on, with each `~~~` made into bytes that are not UTF-8.
async fn corrupting_proxy(target: u16) -> u16 {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        let (mut requests, mut to_client) = listener.accept().await.unwrap().0.into_split();
        let (mut answers, mut to_server) =
            tokio::net::TcpStream::connect(("127.0.0.1", target)).await.unwrap().into_split();
        tokio::spawn(async move { tokio::io::copy(&mut answers, &mut to_client).await });
        let mut bytes = Vec::new();
        while requests.read_buf(&mut bytes).await.is_ok_and(|count| count > 0) {
            while let Some(at) = bytes.windows(3).position(|window| window == b"~~~") {
                bytes[at..at + 3].fill(0xff);
            }
            _ = to_server
                .write_all(&std::mem::replace(&mut bytes, Vec::with_capacity(1 << 16)))
                .await;
        }
    });
    port
}

#[tokio::test]
async fn properties_that_cannot_be_read_make_a_dead_letter_and_do_not_block_the_queue() {
    let (broker, _quiet) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    let route = route! {
        from("rabbitmq:queue:corrupt?declare=classic&bind=corrupt&exchange_type=fanout").dead_letter(broker.queue("corrupt.dead")).to("mock:out")
    };
    let (context, sender) =
        (broker.run([route]).await, through(corrupting_proxy(broker.port).await));
    let exchange =
        sender.producer(endpoint!("rabbitmq:exchange:corrupt?routing_key=${header.key}")).unwrap();
    sender.start().await.unwrap();
    for (body, name, key) in
        [("bad name", "a~~~", "k"), ("bad key", "a", "~~~"), ("healthy", "a", "k")]
    {
        exchange
            .send(Message::new(body).with_header(name, 1).with_header("key", key))
            .await
            .unwrap();
    }
    assert_eq!(arrived(&context, "out", 2).await, ["bad key", "healthy"]);
    let letters = broker.drain("corrupt.dead").await;
    assert_eq!(texts(&letters), ["bad name"]);
    let kept = letters[0]
        .headers
        .get("CamelRabbitmqUnreadableProperties")
        .and_then(Value::as_bytes)
        .unwrap();
    assert!(kept.windows(4).any(|window| window == b"a\xff\xff\xff"));
}

#[tokio::test]
async fn a_dead_letter_with_no_room_for_its_error_loses_its_largest_header() {
    let (broker, _quiet) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    broker
        .send(
            "crowded",
            [Message::new("order")
                .with_header("large", "x".repeat(130_900))
                .with_header("small", 1)],
        )
        .await;
    let _context = broker.run([route! { from(broker.queue("crowded")).dead_letter(broker.queue("crowded.dead")).fail("no") }]).await;
    broker.until_holding("crowded", 0).await;
    let letter = broker.drain("crowded.dead").await.remove(0);
    assert_eq!(
        ["large", "small", "CamelFailureStep"].map(|name| letter.headers.get(name).is_some()),
        [false, true, true]
    );
}

#[tokio::test]
async fn acknowledging_many_at_once_leaves_out_one_that_is_still_running() {
    let (broker, work, _quiet) = (or_skip!(Rabbitmq::shared()), Latch::closed(), Logs::capture());
    broker.send("gap", (0..50).map(Message::new)).await;
    let context = CamelContext::builder().stop_timeout(Duration::from_millis(50)).build();
    context
        .register_connection("rabbitmq", RabbitmqConnection::new(&broker.url()).unwrap())
        .unwrap();
    let route = route! {
        from(broker.queue("gap")).threads(16).allow(poison_message).filter("${body} == 20") { .step(work.clone()) }
    };
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    broker.until_holding("gap", 1).await;
    context.stop().await.unwrap_err();
    assert_eq!(texts(&broker.drain("gap").await), ["20"]);
}

#[tokio::test]
async fn a_broker_that_blocks_publishers_is_an_outage_and_only_what_is_persistent_outlives_it() {
    let broker = or_skip!(Rabbitmq::start());
    let context = through(broker.port);
    let kept = context.producer(endpoint!("rabbitmq:queue:mixed?declare=classic")).unwrap();
    let fleeting = context.producer(endpoint!("rabbitmq:queue:mixed?persistent=false")).unwrap();
    context.start().await.unwrap();
    fleeting.send(Message::new("fleeting")).await.unwrap();
    kept.send(Message::new("kept")).await.unwrap();

    broker.ask("alarm", "mixed");
    eventually("the broker blocked", async || {
        let sent = fleeting.send(Message::new("late")).await;
        matches!(&sent, Err(error @ CamelError::Unavailable(_)) if error.to_string().contains("blocking"))
    })
    .await;
    broker.kill();
    broker.revive();
    broker.until_holding("mixed", 1).await;
    let context = broker
        .run([route! { from("rabbitmq:queue:mixed").allow(poison_message).to("mock:out") }])
        .await;
    assert_eq!(arrived(&context, "out", 1).await, ["kept"]);
}
