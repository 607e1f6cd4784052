mod contract;
mod operating_faults;
mod queues;
mod replies;

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use support::servers::{Proxy, Rabbitmq, eventually};
use support::{Flaky, Latch, Logs, arrived, or_skip, texts};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinHandle;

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

/// A context for a user that the command `grant` has made.
fn signed_in(port: u16, user: &str) -> CamelContext {
    let connection = RabbitmqConnection::new(&format!("amqp://127.0.0.1:{port}")).unwrap();
    let context = CamelContext::new();
    context.register_connection("rabbitmq", connection.credentials(user, "secret")).unwrap();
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
async fn a_reason_that_the_broker_cuts_in_the_middle_of_a_character_is_still_read() {
    let broker = or_skip!(Rabbitmq::shared());
    for name in ["é".repeat(127), format!("a{}", "é".repeat(127))] {
        let route = route! { from("direct:in").to(endpoint::Rabbitmq::exchange(&name)) };
        let error = refusal(broker.context(), route).await;
        // RabbitMQ 4.2 cannot write this reason at all.
        assert!(error.contains("no exchange") || error.contains("INTERNAL_ERROR"), "{error}");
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
        ("CamelRabbitmqExpiration", &"é".repeat(127)),
        ("CamelRabbitmqExpiration", &u64::MAX.to_string()),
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
    assert_eq!(broker.drain("limits").await.len(), 8);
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
    queue.send(Message::new("before")).await.unwrap();
    broker.until_holding("silent", 0).await;
    proxy.go_silent();
    assert!(matches!(
        queue.send(Message::new("unconfirmed")).await,
        Err(CamelError::Unavailable(_))
    ));
    eventually("a send went through", async || queue.send(Message::new("after")).await.is_ok())
        .await;
    assert!(arrived(&context, "out", 3).await.contains(&"after".to_owned()));
}

/// Passes one connection on, and lets `edit` see what the client sends. The task ends with the
/// client's socket.
async fn tap(
    target: u16,
    mut edit: impl FnMut(&mut [u8]) + Send + 'static,
) -> (u16, JoinHandle<()>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let task = tokio::spawn(async move {
        let (mut requests, mut to_client) = listener.accept().await.unwrap().0.into_split();
        let (mut answers, mut to_server) =
            tokio::net::TcpStream::connect(("127.0.0.1", target)).await.unwrap().into_split();
        let _kept_open = tokio::spawn(async move {
            _ = tokio::io::copy(&mut answers, &mut to_client).await;
            to_client
        });
        let mut bytes = Vec::with_capacity(1 << 16);
        while requests.read_buf(&mut bytes).await.is_ok_and(|count| count > 0) {
            edit(&mut bytes);
            _ = to_server.write_all(&bytes).await;
            bytes.clear();
        }
    });
    (port, task)
}

/// Makes each `~~~` into bytes that are not UTF-8.
fn corrupt(bytes: &mut [u8]) {
    while let Some(at) = bytes.windows(3).position(|window| window == b"~~~") {
        bytes[at..at + 3].fill(0xff);
    }
}

#[tokio::test]
async fn properties_that_cannot_be_read_make_a_dead_letter_and_do_not_block_the_queue() {
    let (broker, _quiet) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    let route = route! {
        from("rabbitmq:queue:corrupt?declare=classic&bind=corrupt&exchange_type=fanout").dead_letter(broker.queue("corrupt.dead")).to("mock:out")
    };
    let (context, sender) = (broker.run([route]).await, through(tap(broker.port, corrupt).await.0));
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
    let dead_letters = broker.drain("corrupt.dead").await;
    assert_eq!(texts(&dead_letters), ["bad name"]);
    let kept = dead_letters[0]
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
    let dead_letter = broker.drain("crowded.dead").await.remove(0);
    assert_eq!(
        ["large", "small", "CamelFailureStep"].map(|name| dead_letter.headers.get(name).is_some()),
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

#[tokio::test]
async fn headers_that_the_broker_has_grown_beyond_a_frame_do_not_block_the_queue() {
    let broker = or_skip!(Rabbitmq::shared());
    broker.send("grown", [Message::new("full").with_header("large", "x".repeat(131_030))]).await;
    // Only now, since with a subscriber a trace header would have taken the room that is left.
    let _quiet = Logs::capture();
    // A quorum queue adds a header to what it gets back.
    let route = route! { from(broker.queue("grown")).allow(poison_message).fail("no") };
    let failing = broker.context();
    failing.add_route(route).unwrap();
    _ = failing.run_until(broker.until_read_by("grown", 1)).await;

    broker.send("grown", [Message::new("healthy")]).await;
    let route = route! { from(broker.queue("grown")).dead_letter("mock:dead").to("mock:out") };
    let context = broker.run([route]).await;
    assert_eq!(arrived(&context, "dead", 1).await, ["full"]);
    assert_eq!(arrived(&context, "out", 1).await, ["healthy"]);
}

#[tokio::test]
async fn a_classic_queue_is_declared_by_its_type_whatever_the_default_of_the_virtual_host() {
    let broker = or_skip!(Rabbitmq::shared());
    broker.send_to(endpoint!("rabbitmq:queue:typed?declare=classic"), []).await;
    assert_eq!(broker.ask("typed", "typed"), 1);
}

#[tokio::test]
async fn a_failure_is_handed_back_by_the_method_that_every_version_counts() {
    const BASIC_REJECT: [u8; 8] = [0, 0, 0, 13, 0, 60, 0, 90];
    let (broker, _quiet) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    let sent = Arc::new(parking_lot::Mutex::new(Vec::new()));
    let log = Arc::clone(&sent);
    let context =
        through(tap(broker.port, move |bytes| log.lock().extend_from_slice(bytes)).await.0);
    let route = route! {
        from(broker.queue("rejected")).allow(poison_message).step(Flaky::failing(1)).to("mock:out")
    };
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    broker.send("rejected", [Message::new("order")]).await;
    arrived(&context, "out", 1).await;
    assert!(sent.lock().windows(8).any(|window| window == BASIC_REJECT));
}

#[tokio::test]
async fn the_counts_of_one_queue_are_not_sent_on_to_the_next() {
    let broker = or_skip!(Rabbitmq::shared());
    let counts = ["x-delivery-count", "x-acquired-count"];
    let message =
        counts.iter().fold(Message::new("a"), |message, name| message.with_header(*name, 7));
    broker.send("counted", [message]).await;
    let headers = broker.drain("counted").await.remove(0).headers;
    assert!(counts.iter().all(|name| headers.parse(name).unwrap_or(0) != 7), "{headers:?}");
}

#[tokio::test]
async fn a_float_that_is_not_finite_is_no_outage() {
    let broker = or_skip!(Rabbitmq::shared());
    let values = [Value::from(f64::NAN), f64::INFINITY.into(), f32::NAN.into()];
    broker.send("floats", values.map(|value| Message::new("a").with_header("ratio", value))).await;
    assert_eq!(broker.drain("floats").await.len(), 3);
}

#[tokio::test]
async fn a_socket_is_closed_though_the_broker_never_answers_the_goodbye() {
    let (broker, _quiet) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    let proxy = Proxy::to(broker.port).await;
    let (port, socket) = tap(proxy.port, |_| {}).await;
    let connection = RabbitmqConnection::new(&format!("amqp://127.0.0.1:{port}")).unwrap();
    let context = CamelContext::new();
    // Long enough that closing begins before the heartbeats are missed.
    context.register_connection("rabbitmq", connection.timeout(Duration::from_secs(12))).unwrap();
    context
        .add_route(route! { from(broker.queue("goodbye")).allow(poison_message).stop() })
        .unwrap();
    context.start().await.unwrap();
    broker.until_read_by("goodbye", 1).await;
    proxy.go_silent();
    _ = context.stop().await;
    eventually("the socket was closed", async || socket.is_finished()).await;
}

#[test]
fn a_virtual_host_beyond_the_protocol_is_refused() {
    assert!(RabbitmqConnection::new(&format!("amqp://127.0.0.1/{}", "x".repeat(256))).is_err());
}
