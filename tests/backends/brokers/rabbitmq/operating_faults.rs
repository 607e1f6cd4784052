//! Timeouts, alarms and other things that befall a running broker.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use camel_runtime::ErrorClass;
use camel_runtime::prelude::*;
use parking_lot::Mutex;
use support::servers::{Rabbitmq, eventually};
use support::{Logs, arrived, or_skip, texts};

use super::{signed_in, tap};

async fn until_unready(context: &CamelContext, cause: &str) {
    eventually(&format!("the source was unready with `{cause}`"), async || {
        let problem = context.health().await.checks.remove(0).problem;
        problem.is_some_and(|problem| problem.contains(cause))
    })
    .await;
}

#[tokio::test]
async fn an_outage_through_more_consumer_timeouts_than_the_default_limit_loses_nothing() {
    let (broker, _quiet) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    broker.ask("timeout_100ms", "hurried");
    broker.send("hurried", (0..50).map(Message::new)).await;
    let is_down = Arc::new(AtomicBool::new(true));
    let outage = Arc::clone(&is_down);
    let route = route! {
        from(broker.queue("hurried")).route_id("reader").dead_letter("mock:dead")
            .process(move |_| if outage.load(SeqCst) { Err(ErrorClass::Outage.of("down").into()) } else { Ok(()) })
            .to("mock:out")
    };
    let context = broker.run([route]).await;
    for _ in 0..22 {
        until_unready(&context, "timed out").await;
        // This only cuts short the wait before the source starts again.
        _ = context.suspend_route("reader").await;
        context.resume_route("reader").await.unwrap();
        tokio::task::yield_now().await;
    }
    is_down.store(false, SeqCst);
    broker.until_holding("hurried", 0).await;
    let received = context.mock("out").received();
    assert_eq!(texts(&received).into_iter().collect::<BTreeSet<_>>().len(), 50);
    assert!(received[0].headers.parse::<u32>("x-delivery-count").unwrap() > 20);
}

#[tokio::test]
async fn a_consumer_that_the_broker_cancels_is_told_apart_from_a_deleted_queue() {
    let (broker, _quiet) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    broker.ask("unlimited", "cancelled.by.broker");
    let source = endpoint!("rabbitmq:queue:cancelled.by.broker");
    let context =
        broker.run([route! { from(source.clone()).dead_letter("mock:dead").to("mock:out") }]).await;
    broker.until_read_by("cancelled.by.broker", 1).await;
    broker.ask("cancel", "cancelled.by.broker");
    until_unready(&context, "the queue exists").await;
    broker.send_to(source, [Message::new("after")]).await;
    assert_eq!(arrived(&context, "out", 1).await, ["after"]);

    let logs = Logs::capture();
    broker.ask("delete", "cancelled.by.broker");
    eventually("the deletion was logged", async || logs.text().contains("has been deleted")).await;
}

#[tokio::test]
async fn a_busy_source_notices_that_it_is_cancelled_and_keeps_the_age_of_its_messages() {
    let (broker, logs) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    broker.send("cancelled.busy", (0..100).map(Message::new)).await;
    let source = broker.queue("cancelled.busy").redelivery_delay(Duration::ZERO);
    let route = route! {
        from(source).dead_letter("mock:dead").process(|_| Err(ErrorClass::Outage.of("down").into()))
    };
    let context = broker.run([route]).await;
    let age = async || context.health().await.checks.remove(0).backlog.unwrap().oldest_unsettled;
    eventually("the messages had waited", async || age().await > Duration::from_secs(1)).await;
    let first_seen = Instant::now().checked_sub(Duration::from_secs(1)).unwrap();

    broker.ask("cancel", "cancelled.busy");
    eventually("it noticed", async || logs.text().contains("ended the subscription")).await;
    eventually("it was ready again", async || context.health().await.is_ready()).await;
    eventually("the age carried on", async || first_seen.elapsed() < age().await).await;
}

#[tokio::test]
async fn a_quorum_queue_with_no_leader_makes_its_source_unready() {
    let (broker, _quiet) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    let route = route! { from(broker.queue("leaderless")).dead_letter("mock:dead").to("mock:out") };
    let context = broker.run([route]).await;
    broker.until_read_by("leaderless", 1).await;
    broker.ask("halt", "leaderless");
    until_unready(&context, "replicas").await;
    broker.ask("resume", "leaderless");
    eventually("it was ready again", async || context.health().await.is_ready()).await;
    broker.send("leaderless", [Message::new("after")]).await;
    assert_eq!(arrived(&context, "out", 1).await, ["after"]);
}

#[tokio::test]
async fn sends_that_time_out_in_a_memory_alarm_name_it_and_open_no_channels() {
    const CHANNEL_OPEN: [u8; 8] = [0, 0, 0, 5, 0, 20, 0, 10];
    let broker = or_skip!(Rabbitmq::start());
    let written = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&written);
    let (port, _tap) = tap(broker.port, move |bytes| log.lock().extend_from_slice(bytes)).await;
    let opened = || written.lock().windows(8).filter(|window| *window == CHANNEL_OPEN).count();
    let context = super::through(port);
    let queue = context.producer(endpoint!("rabbitmq:queue:alarmed?declare=classic")).unwrap();
    context.start().await.unwrap();
    let send = move || {
        let queue = queue.clone();
        async move { queue.send(Message::new("order")).await.err().map(|error| error.to_string()) }
    };
    broker.ask("alarm", "alarmed");
    eventually("the broker blocked", async || send().await.is_some()).await;

    let before = opened();
    let many: tokio::task::JoinSet<_> = (0..3000).map(|_| send()).collect();
    for error in many.join_all().await {
        assert!(
            error.as_ref().unwrap().contains("alarm, and is blocking publishers: low on memory"),
            "{error:?}"
        );
    }
    assert_eq!(opened(), before);
    broker.ask("calm", "alarmed");
    eventually("a send went through", async || send().await.is_none()).await;
}

#[tokio::test]
async fn a_forbidden_exchange_is_an_outage_though_the_message_names_the_queue() {
    let broker = or_skip!(Rabbitmq::shared());
    broker.ask("revoke", "mute");
    let context = signed_in(broker.port, "mute");
    let queues = context.producer(endpoint!("rabbitmq:queue:to.${body}")).unwrap();
    context.start().await.unwrap();
    let error = queues.send(Message::new("a")).await.unwrap_err();
    assert!(error.to_string().contains("write access"), "{error}");
    assert_eq!(error.class(), ErrorClass::Outage);
}

#[tokio::test]
async fn a_password_that_rotates_is_asked_for_at_each_connection() {
    let (broker, logs) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    broker.ask("unlimited", "rotating");
    broker.ask("grant", "rotating");
    let vault = Arc::new(Mutex::new(Ok("secret")));
    let current = Arc::clone(&vault);
    let connection = RabbitmqConnection::new(&broker.url()).unwrap().credentials_from(move || {
        let password: Result<&str, &str> = *current.lock();
        async move { Ok(("rotating".to_owned(), password?.to_owned())) }
    });
    let context = CamelContext::new();
    context.register_connection("rabbitmq", connection.timeout(Duration::from_secs(10))).unwrap();
    let queue = endpoint!("rabbitmq:queue:rotating");
    context
        .add_route(route! { from(queue.clone()).dead_letter("mock:dead").to("mock:out") })
        .unwrap();
    let producer = context.producer(queue).unwrap();
    context.start().await.unwrap();

    *vault.lock() = Err("the vault is sealed");
    broker.ask("rotate", "rotating");
    until_unready(&context, "`credentials_from` failed: the vault is sealed").await;
    *vault.lock() = Ok("rotated");
    eventually("a send went through", async || producer.send(Message::new("after")).await.is_ok())
        .await;
    assert_eq!(arrived(&context, "out", 1).await, ["after"]);
    assert!(!logs.text().contains("rotated"));
}
