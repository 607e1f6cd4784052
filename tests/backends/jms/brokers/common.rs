//! What works on every broker.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use camel_runtime::AckMode;
use camel_runtime::ErrorClass;
use camel_runtime::endpoint::Jms;
use camel_runtime::prelude::*;
use parking_lot::Mutex;
use support::servers::{Broker, eventually};
use support::{Latch, Logs, or_skip};

use super::{Product, assert_refused, context_of, reader, signed_in, started, writer};
use crate::{arrived, delivery_counts, texts};

macro_rules! suite {
    ($product:ty) => {
        mod contract {
            camel_runtime::backend::contract::tests!(crate::brokers::contract::queues::<$product>());
        }

        $crate::brokers::common::suite!($product;
            every_subscription_gets_all_of_a_topic_and_a_durable_one_while_it_is_away
            a_send_to_a_topic_that_nobody_reads_succeeds_and_is_not_kept
            a_durable_subscription_outlasts_a_reader_that_is_not_stopped
            a_missing_queue_is_made_or_else_named
            an_expired_message_is_not_delivered
            bodies_and_headers_cross
            failed_attempts_are_counted
            ack_auto_settles_on_receipt_and_prefetch_bounds_the_rest
            a_password_that_rotates_is_asked_for_again
            what_we_make_outlasts_a_crash_of_the_broker
        );
    };
    ($product:ty; $($test:ident)+) => {$(
        #[tokio::test]
        async fn $test() {
            $crate::brokers::common::$test::<$product>().await;
        }
    )+};
}
pub(super) use suite;

pub(super) async fn every_subscription_gets_all_of_a_topic_and_a_durable_one_while_it_is_away<
    P: Product,
>() {
    let (broker, logs) = (or_skip!(Broker::<P>::shared()), Logs::capture());
    P::provide_topic(broker);
    let topic = || Jms::topic("least.topic");
    let sender = signed_in(broker, "least.topic");
    let news = sender.producer(topic()).unwrap();
    sender.start().await.unwrap();
    let send = async |bodies: &[&str]| {
        for body in bodies {
            news.send(Message::new(*body)).await.unwrap();
        }
    };
    let routes = [
        reader(topic().durable("audit"), "audit"),
        reader(topic().durable("billing"), "billing"),
        reader(topic(), "left"),
        reader(topic(), "right"),
    ];
    let context = started(signed_in(broker, "least.topic"), routes).await;
    send(&["a", "b"]).await;
    for mock in ["audit", "billing", "left", "right"] {
        assert_eq!(arrived(&context, mock, 2).await, ["a", "b"], "{mock}");
    }
    context.stop().await.unwrap();
    eventually("the subscribers had gone", async || P::has_let_subscribers_go(broker)).await;
    send(&["while away"]).await;
    context.start().await.unwrap();
    send(&["c"]).await;
    for mock in ["audit", "billing"] {
        assert_eq!(arrived(&context, mock, 4).await, ["a", "b", "while away", "c"], "{mock}");
    }
    for mock in ["left", "right"] {
        assert_eq!(arrived(&context, mock, 3).await, ["a", "b", "c"], "{mock}");
    }
    context.stop().await.unwrap();
    assert_eq!(logs.hazards(), [""; 0]);
}

pub(super) async fn a_send_to_a_topic_that_nobody_reads_succeeds_and_is_not_kept<P: Product>() {
    let broker = or_skip!(Broker::<P>::shared());
    broker.send_to(Jms::topic("unread"), [Message::new("early")]).await;
    let context = broker.run([reader(Jms::topic("unread"), "out")]).await;
    broker.send_to(Jms::topic("unread"), [Message::new("late")]).await;
    assert_eq!(arrived(&context, "out", 1).await, ["late"]);
}

pub(super) async fn a_durable_subscription_outlasts_a_reader_that_is_not_stopped<P: Product>() {
    let broker = or_skip!(Broker::<P>::shared());
    let route = || reader(Jms::topic("dropped").durable("dropped"), "out");
    let dropped_with_its_runtime = move || {
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().unwrap();
        drop(runtime.block_on(broker.run([route()])));
    };
    tokio::task::spawn_blocking(dropped_with_its_runtime).await.unwrap();
    broker.send_to(Jms::topic("dropped"), [Message::new("while away")]).await;
    let context = broker.context();
    context.add_route(route()).unwrap();
    eventually("the first reader had gone", async || context.start().await.is_ok()).await;
    assert_eq!(arrived(&context, "out", 1).await, ["while away"]);
}

pub(super) async fn a_missing_queue_is_made_or_else_named<P: Product>() {
    let (broker, logs) = (or_skip!(Broker::<P>::shared()), Logs::capture());
    broker.ask("grant", "missing");
    for route in [reader(Jms::queue("missing"), "out"), writer(Jms::queue("missing"))] {
        assert_refused(signed_in(broker, "missing"), route, "missing").await;
    }
    broker.send_to(Jms::queue("missing"), [Message::new("kept")]).await;
    assert_eq!(texts(&broker.drain("missing").await), ["kept"]);
    assert_eq!(logs.hazards(), [""; 0]);
}

pub(super) async fn an_expired_message_is_not_delivered<P: Product>() {
    let broker = or_skip!(Broker::<P>::shared());
    let life = Duration::from_millis(50);
    for (body, life) in [("lasting", Duration::from_hours(1)), ("expired", life)] {
        broker.send_to(Jms::queue("mortal").time_to_live(life), [Message::new(body)]).await;
    }
    broker.send_to(Jms::queue("mortal").persistent(false), [Message::new("last")]).await;
    tokio::time::sleep(life * 2).await;
    let context = broker.run([reader(Jms::queue("mortal"), "out")]).await;
    arrived(&context, "out", 2).await;
    context.stop().await.unwrap();
    let mut bodies = arrived(&context, "out", 2).await;
    bodies.sort();
    assert_eq!(bodies, ["last", "lasting"]);
}

pub(super) async fn bodies_and_headers_cross<P: Product>() {
    let broker = or_skip!(Broker::<P>::shared());
    let headers: [(&str, Value); 10] = [
        ("someBytes", vec![0_u8, 0xff].into()),
        ("aText", "héllo".into()),
        ("anInt", 32.into()),
        ("aBool", true.into()),
        ("JMSMessageID", "ID:order-7".into()),
        ("JMSCorrelationID", "order-7".into()),
        ("JMSReplyTo", "topic:replies".into()),
        ("JMSType", "order".into()),
        ("JMSPriority", 7.into()),
        ("JMSXGroupID", "shop".into()),
    ];
    let bodies = [Body::Empty, "é".repeat(400_000).into(), vec![0_u8, 0xff].into()];
    let message = |body: &Body| {
        let with = |message: Message, (name, value)| message.with_header(name, value);
        headers.clone().into_iter().fold(Message::new(body.clone()), with)
    };
    broker.send("crossing", bodies.iter().map(message)).await;
    let received = broker.drain("crossing").await;
    assert!(received.iter().map(|message| &message.body).eq(&bodies));
    for (name, value) in &headers {
        assert_eq!(received[1].headers.get(name), Some(value), "{name}");
    }
}

pub(super) async fn failed_attempts_are_counted<P: Product>() {
    let broker = or_skip!(Broker::<P>::shared());
    broker.send("attempts", [Message::new("order")]).await;
    let route = route! {
        from("jms:queue:attempts?redelivery_delay=1ms").allow(poison_message).to("mock:tried")
            .process(|exchange| match exchange.input.headers.parse("JMSXDeliveryCount")? {
                ..3_u32 => Err("it failed".into()),
                _ => Err(ErrorClass::Outage.of("it is down").into()),
            })
    };
    let context = broker.run([route]).await;
    arrived(&context, "tried", 5).await;
    context.stop().await.unwrap();
    assert_eq!(delivery_counts(&context.mock("tried").received()[..5]), [1, 2, 3, 3, 3]);
    assert_eq!(delivery_counts(&broker.drain("attempts").await), [P::COUNT_AFTER_RESTART]);
}

pub(super) async fn ack_auto_settles_on_receipt_and_prefetch_bounds_the_rest<P: Product>() {
    let (broker, work) = (or_skip!(Broker::<P>::shared()), Latch::closed());
    broker.send("eager", (0..10).map(Message::new)).await;
    let source = Jms::queue("eager").ack(AckMode::Auto).prefetch(2);
    let slow = broker.run([route! { from(source).allow(ack_on_receipt).step(work.clone()) }]).await;
    work.reached_by(1).await;
    broker.until_holding("eager", 9).await;
    let other = broker.run([reader(Jms::queue("eager"), "out")]).await;
    arrived(&other, "out", 7).await;
    work.open();
    broker.until_holding("eager", 0).await;
    slow.stop().await.unwrap();
    other.stop().await.unwrap();
    assert_eq!(work.arrivals() + other.mock("out").received().len(), 10);
}

pub(super) async fn a_password_that_rotates_is_asked_for_again<P: Product>() {
    let (broker, logs) = (or_skip!(Broker::<P>::shared()), Logs::capture());
    broker.ask(P::PROVIDE, "rotating");
    broker.ask("grant", "rotating");
    let (password, calls) = (Arc::new(Mutex::new("secret")), Arc::new(AtomicUsize::new(0)));
    let (current, counter) = (Arc::clone(&password), Arc::clone(&calls));
    let connection = JmsConnection::new(&broker.url()).unwrap().credentials_from(move || {
        counter.fetch_add(1, SeqCst);
        std::future::ready(Ok(("rotating".to_owned(), (*current.lock()).to_owned())))
    });
    let context = context_of(connection);
    let queue = context.producer(Jms::queue("rotating")).unwrap();
    let context = started(context, [reader(Jms::queue("rotating"), "out")]).await;
    assert_eq!(calls.load(SeqCst), 2);

    broker.ask("rotate", "rotating");
    eventually("the old password was refused", async || {
        let mut problems = context.health().await.checks.into_iter().filter_map(|it| it.problem);
        problems.any(|problem| problem.contains("user name or password"))
    })
    .await;
    *password.lock() = "rotated";
    eventually("a send went through", async || queue.send(Message::new("after")).await.is_ok())
        .await;
    assert_eq!(arrived(&context, "out", 1).await[0], "after");
    assert!(!logs.text().contains("rotated") && !logs.text().contains("secret"));
}

pub(super) async fn what_we_make_outlasts_a_crash_of_the_broker<P: Product>() {
    let broker = or_skip!(Broker::<P>::start());
    let routes = [
        reader(Jms::queue("orders"), "orders"),
        reader(Jms::topic("news").durable("audit"), "news"),
    ];
    let context = broker.run(routes).await;
    context.stop().await.unwrap();
    broker.send_to(Jms::queue("orders"), [Message::new("order")]).await;
    broker.send_to(Jms::topic("news"), [Message::new("before")]).await;
    // RabbitMQ stores the name of a new quorum queue only after half a second, and gives no signal.
    tokio::time::sleep(Duration::from_secs(3)).await;
    broker.kill();
    broker.revive();
    let news = broker.run([]).await.producer(Jms::topic("news")).unwrap();
    eventually("a send went through", async || news.send(Message::new("after")).await.is_ok())
        .await;
    eventually("the queues were back", async || context.start().await.is_ok()).await;
    assert_eq!(arrived(&context, "orders", 1).await, ["order"]);
    assert_eq!(arrived(&context, "news", 2).await[..2], ["before", "after"]);
}
