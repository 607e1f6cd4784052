use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use support::servers::{Artemis, Redis};
use support::{Flaky, Latch, Logs, or_skip};

use crate::{arrived, delivery_counts};

#[tokio::test]
async fn a_failed_message_comes_again_after_a_delay_and_does_not_hold_up_the_next() {
    let (broker, flaky) = (or_skip!(Artemis::shared()), Flaky::failing(2));
    broker.send("failing", ["poison", "healthy"].map(Message::new)).await;
    let route = route! {
        from("jms:queue:failing").allow(poison_message).filter("${body} == 'poison'") { .step(flaky.clone()) }.to("mock:out")
    };
    let context = broker.run([route]).await;
    assert_eq!(arrived(&context, "out", 2).await, ["healthy", "poison"]);
    assert!(flaky.waits().iter().all(|wait| *wait >= 1000), "{:?}", flaky.waits());
    let received = context.mock("out").received();
    assert_eq!(delivery_counts(&received), [1, 3]);
    assert_eq!(received[1].headers.get("JMSRedelivered"), Some(&true.into()));
}

#[tokio::test]
async fn an_outage_longer_than_ten_redeliveries_loses_nothing_and_makes_no_dead_letter() {
    let (broker, mut redis, _quiet) =
        (or_skip!(Artemis::shared()), or_skip!(Redis::start()), Logs::capture());
    let keys = Arc::new(RedisIdempotentRepository::connect(&redis.url(), "shop").await.unwrap());
    let route = route! {
        from("jms:queue:outage?redelivery_delay=20ms").dead_letter("mock:dead")
            .to("mock:tried").idempotent_consumer(body(), repository = keys).to("mock:out")
    };
    let context = broker.run([route]).await;
    redis.kill();
    broker.send("outage", [Message::new("order")]).await;
    arrived(&context, "tried", 30).await;
    redis.revive();
    assert_eq!(arrived(&context, "out", 1).await, ["order"]);
    assert_eq!(delivery_counts(&context.mock("out").received()), [1]);
    assert!(context.mock("dead").received().is_empty());
}

#[tokio::test]
async fn stop_acknowledges_what_is_running_and_makes_no_dead_letter_of_the_rest() {
    let (broker, work) = (or_skip!(Artemis::shared()), Latch::closed());
    broker.send("stopping", (0..10).map(Message::new)).await;
    let context = broker.run([route! { from("jms:queue:stopping").dead_letter("mock:dead").step(work.clone()).to("mock:out") }]).await;
    work.reached_by(1).await;
    let (stopped, ()) = tokio::join!(biased; context.stop(), async { work.open() });
    stopped.unwrap();
    assert_eq!(arrived(&context, "out", 1).await, ["0"]);
    broker.until_holding("stopping", 9).await;

    context.start().await.unwrap();
    assert_eq!(
        arrived(&context, "out", 10).await,
        (0..10).map(|number| number.to_string()).collect::<Vec<_>>()
    );
    assert_eq!(delivery_counts(&context.mock("out").received()), [1; 10]);
    assert!(context.mock("dead").received().is_empty());
}

#[tokio::test]
async fn a_message_that_the_deadline_cancels_goes_back_uncounted() {
    let (broker, work) = (or_skip!(Artemis::shared()), Latch::closed());
    let context = CamelContext::builder().stop_timeout(Duration::from_millis(50)).build();
    context.register_connection("jms", JmsConnection::new(&broker.url()).unwrap()).unwrap();
    context
        .add_route(
            route! { from("jms:queue:cancelled").dead_letter("mock:dead").step(work.clone()) },
        )
        .unwrap();
    broker.send("cancelled", [Message::new("order")]).await;
    assert!(matches!(
        context.run_until(work.reached_by(1)).await,
        Err(CamelError::StopTimedOut { .. })
    ));
    assert_eq!(delivery_counts(&broker.drain("cancelled").await), [1]);
}
