use std::time::{Duration, Instant};

use camel_runtime::prelude::*;
use support::servers::{Artemis, eventually};
use support::{Latch, or_skip, start_faults, with_id};

use crate::{arrived, delivery_counts, texts};

#[tokio::test]
async fn prefetch_bounds_what_is_taken_and_stop_gives_it_back_uncounted_and_in_order() {
    let (broker, work) = (or_skip!(Artemis::shared()), Latch::closed());
    broker.send("prefetch", (0..20).map(Message::new)).await;
    let context = broker.run([route! { from("jms:queue:prefetch?prefetch=5").allow(poison_message).step(work.clone()) }]).await;
    eventually("five were taken", async || broker.ask("delivering", "prefetch") >= 5).await;
    work.admit(3);
    work.reached_by(4).await;
    broker.until_holding("prefetch", 17).await;
    assert!(broker.ask("delivering", "prefetch") <= 5);

    let (stopped, ()) = tokio::join!(biased; context.stop(), async { work.open() });
    stopped.unwrap();
    let left = broker.drain("prefetch").await;
    assert_eq!(texts(&left), (4..20).map(|number| number.to_string()).collect::<Vec<_>>());
    assert_eq!(delivery_counts(&left), [1; 16]);
}

#[tokio::test]
async fn a_selector_leaves_the_other_messages() {
    let broker = or_skip!(Artemis::shared());
    broker.send("selected", [with_id(1, "low"), with_id(9, "high"), with_id(7, "high too")]).await;
    let route =
        route! { from("jms:queue:selected?selector=id > 5").allow(poison_message).to("mock:out") };
    let context = broker.run([route]).await;
    assert_eq!(arrived(&context, "out", 2).await, ["high", "high too"]);
    context.stop().await.unwrap();
    assert_eq!(texts(&broker.drain("selected").await), ["low"]);
}

#[tokio::test]
async fn a_topic_reaches_every_subscription_and_a_durable_one_while_it_is_away() {
    let broker = or_skip!(Artemis::shared());
    let news = broker.run([]).await.producer(endpoint!("jms:topic:news")).unwrap();
    let durable =
        || route! { from("jms:topic:news?durable=audit").allow(poison_message).to("mock:durable") };
    let context = broker
        .run([durable(), route! { from("jms:topic:news").allow(poison_message).to("mock:live") }])
        .await;
    for (body, count) in [("first", 1), ("third", 2)] {
        news.send(Message::new(body)).await.unwrap();
        arrived(&context, "live", count).await;
        arrived(&context, "durable", 2 * count - 1).await;
        context.stop().await.unwrap();
        news.send(Message::new("while away")).await.unwrap();
        context.start().await.unwrap();
    }
    assert_eq!(
        arrived(&context, "durable", 4).await,
        ["first", "while away", "third", "while away"]
    );
    assert_eq!(arrived(&context, "live", 2).await, ["first", "third"]);

    let second = broker.run([durable()]).await;
    for number in 0..20 {
        news.send(Message::new(number)).await.unwrap();
    }
    let shares = || [&context, &second].map(|context| context.mock("durable").received().len());
    eventually("the two shared the messages", async || shares().iter().sum::<usize>() == 24).await;
    assert!(shares()[1] > 0 && shares()[0] > 4);
}

#[tokio::test]
async fn delivery_delay_holds_a_message_back_and_time_to_live_ends_one() {
    let broker = or_skip!(Artemis::shared());
    let context = broker.context();
    context.set_property("delay", "1500ms");
    let delayed = context.producer(endpoint!("jms:queue:timed?delivery_delay={{delay}}")).unwrap();
    let expiring = context.producer(endpoint!("jms:queue:timed?time_to_live=1ms")).unwrap();

    context.start().await.unwrap();
    let began = Instant::now();
    delayed.send(Message::new("delayed")).await.unwrap();
    expiring.send(Message::new("expired")).await.unwrap();
    broker.send("timed", [Message::new("at once")]).await;
    tokio::time::sleep(Duration::from_millis(5)).await;
    let context =
        broker.run([route! { from("jms:queue:timed").allow(poison_message).to("mock:out") }]).await;
    assert!(arrived(&context, "out", 2).await.iter().all(|body| body != "expired"));
    assert!(began.elapsed() >= Duration::from_millis(1490));
}

#[tokio::test]
async fn a_name_from_the_message_is_one_word() {
    let broker = or_skip!(Artemis::shared());
    let context = broker.run([]).await;
    context.set_property("shop", "corner");
    let regional = context.producer(endpoint!("jms:queue:{{shop}}.orders.${header.id}")).unwrap();
    for region in ["eu", "us", "eu"] {
        regional.send(with_id(region, "order")).await.unwrap();
    }
    for region in ["#", "a.b", "a::b", ""] {
        assert!(matches!(
            regional.send(with_id(region, "")).await,
            Err(CamelError::InvalidMessage(_))
        ));
    }
    broker.until_holding("corner.orders.eu", 2).await;
    broker.until_holding("corner.orders.us", 1).await;

    let unknown = context.producer(endpoint!("jms:queue:unknown.${header.id}")).unwrap();
    assert!(matches!(unknown.send(with_id("a", "")).await, Err(CamelError::Endpoint(_))));
    regional.send(with_id("eu", "still works")).await.unwrap();
}

#[tokio::test]
async fn what_the_broker_refuses_fails_start() {
    let broker = or_skip!(Artemis::shared());
    for (route, name) in [
        (route! { from("jms:queue:unknown.in").allow(poison_message).stop() }, "unknown.in"),
        (route! { from("direct:in").to("jms:queue:unknown.out") }, "unknown.out"),
        (route! { from("jms:queue:any?selector=id >").allow(poison_message).stop() }, "filter"),
    ] {
        let context = broker.context();
        context.add_route(route).unwrap();
        let error = context.start().await.unwrap_err().to_string();
        assert!(error.starts_with("cannot start `jms:queue:") && error.contains(name), "{error}");
    }
}

#[tokio::test]
async fn a_missing_connection_or_a_bad_builder_is_a_fault() {
    let faults = start_faults([
        route! { from("direct:in").to("jms:queue:out?connection=other") },
        route! { from(endpoint::Jms::queue("in").durable("a")).stop() },
        route! { from(endpoint::Jms::queue("in").prefetch(0)).stop() },
        route! { from(endpoint!("jms:queue:${body}")).stop() },
        route! { from("direct:a").to("jms:queue:out?time_to_live=0s") },
        route! { from("jms:topic:a?durable=one").allow(poison_message).stop() },
        route! { from("jms:topic:b?durable=one").allow(poison_message).stop() },
    ])
    .await;
    for (fault, part) in faults.iter().zip([
        "`other`",
        "`durable`",
        "`prefetch`",
        "`${..}`",
        "`time_to_live`",
        "`jms`",
        "another topic",
    ]) {
        assert!(fault.contains(part), "{fault}");
    }
    assert_eq!(faults.len(), 7);
}

#[tokio::test]
async fn a_fixed_queue_that_is_deleted_is_an_outage_and_not_the_fault_of_a_message() {
    let broker = or_skip!(Artemis::shared());
    broker.ask("provide", "unknown.deleted");
    let queue = broker.run([]).await.producer(endpoint!("jms:queue:unknown.deleted")).unwrap();
    queue.send(Message::new("before")).await.unwrap();
    broker.ask("delete", "unknown.deleted");
    let refused = queue.send(Message::new("meanwhile")).await.err();
    assert!(matches!(refused, Some(CamelError::Unavailable(_))), "{refused:?}");
    broker.ask("provide", "unknown.deleted");
    // A link that the broker has ended may be found out only by the next send.
    eventually("the queue took a message", async || {
        match queue.send(Message::new("after")).await {
            Err(CamelError::Unavailable(_)) => false,
            sent => sent.map(|_| true).unwrap(),
        }
    })
    .await;
}
