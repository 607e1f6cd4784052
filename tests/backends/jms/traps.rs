//! The four ways in which an idempotent receiver goes wrong, each with its remedy. The warnings
//! that the `allow`s silence are in `ui/jms/`.

use std::sync::Arc;

use camel_runtime::prelude::*;
use support::servers::{Artemis, Redis, eventually};
use support::{Flaky, Latch, or_skip};

use crate::{arrived, texts};

async fn keys(redis: &Redis, namespace: &str) -> Arc<RedisIdempotentRepository> {
    Arc::new(RedisIdempotentRepository::connect(&redis.url(), namespace).await.unwrap())
}

#[tokio::test]
async fn without_eager_two_receivers_both_run_a_pair_of_concurrent_duplicates() {
    let (broker, redis) = (or_skip!(Artemis::shared()), or_skip!(Redis::start()));
    for (eager, runs) in [(false, 2), (true, 1)] {
        let (queue, work, taken) = (format!("trap.race.{eager}"), Latch::closed(), Latch::closed());
        taken.open();
        let mut receivers = Vec::new();
        for _ in 0..2 {
            let route = route! {
                from(endpoint::Jms::queue(&queue).prefetch(1)).allow(poison_message).allow(racing_duplicates)
                    .step(taken.clone())
                    .idempotent_consumer(body(), repository = keys(&redis, &queue).await, eager = eager)
                    .step(work.clone())
            };
            receivers.push(broker.run([route]).await);
        }
        broker.send(&queue, ["1", "1"].map(Message::new)).await;
        taken.reached_by(2).await;
        work.reached_by(runs).await;
        work.open();
        broker.until_holding(&queue, 0).await;
        assert_eq!(work.arrivals(), runs);
    }
}

#[tokio::test]
async fn with_completion_eager_a_later_copy_cannot_make_up_for_a_failure_after_the_block() {
    let (broker, redis) = (or_skip!(Artemis::shared()), or_skip!(Redis::start()));
    for (completion_eager, runs) in [(true, 1), (false, 2)] {
        let (queue, block, later) =
            (format!("trap.early.{completion_eager}"), Flaky::failing(0), Flaky::failing(1));
        let route = route! {
            from(endpoint::Jms::queue(&queue)).dead_letter("mock:dead").allow(early_completion)
                .idempotent_consumer(body(), repository = keys(&redis, &queue).await, completion_eager = completion_eager) {
                    .step(block.clone())
                }
                .step(later.clone())
        };
        let _receiver = broker.run([route]).await;
        broker.send(&queue, ["1", "1"].map(Message::new)).await;
        broker.until_holding(&queue, 0).await;
        assert_eq!(block.runs(), runs);
    }
}

#[tokio::test]
async fn with_no_dead_letter_a_poison_message_comes_back_until_the_broker_drops_it() {
    let broker = or_skip!(Artemis::shared());
    let (trapped, remedied) = (Flaky::broken(), Flaky::broken());
    let steps = |poisoned: &Flaky| steps! { .filter("${body} == 'poison'") { .step(poisoned.clone()) }.to("mock:out") };
    let trap = route! { from("jms:queue:trap.poison?redelivery_delay=100ms").allow(poison_message).step(steps(&trapped)) };
    let remedy = route! { from("jms:queue:trap.cured").dead_letter("jms:queue:trap.dead").step(steps(&remedied)) };
    for (queue, route) in [("trap.poison", trap), ("trap.cured", remedy)] {
        let context = broker.run([route]).await;
        broker.send(queue, ["poison", "a", "b"].map(Message::new)).await;
        assert_eq!(arrived(&context, "out", 2).await, ["a", "b"]);
        broker.until_holding(queue, 0).await;
    }
    assert_eq!((trapped.runs(), remedied.runs()), (10, 1));
    assert!(trapped.waits().iter().all(|wait| *wait >= 100), "it spins: {:?}", trapped.waits());
    assert_eq!(texts(&broker.drain("trap.dead").await), ["poison"]);
}

#[tokio::test]
async fn with_completion_eager_and_manual_acknowledgement_the_redelivery_is_discarded() {
    let (broker, redis) = (or_skip!(Artemis::shared()), or_skip!(Redis::start()));
    for (completion_eager, discarded) in [(true, 1), (false, 0)] {
        let (queue, later) = (format!("trap.discard.{completion_eager}"), Flaky::failing(1));
        let route = route! {
            from(endpoint::Jms::queue(&queue)).allow(poison_message).allow(early_completion)
                .idempotent_consumer(body(), repository = keys(&redis, &queue).await, completion_eager = completion_eager) {}
                .on_duplicate() { .to("mock:discarded").stop() }
                .step(later.clone())
                .to("mock:delivered")
        };
        let context = broker.run([route]).await;
        broker.send(&queue, [Message::new("1")]).await;
        eventually("it was tried", async || later.runs() > 0).await;
        broker.until_holding(&queue, 0).await;
        let counts = ["discarded", "delivered"].map(|mock| context.mock(mock).received().len());
        assert_eq!(counts, [discarded, 1 - discarded]);
    }
}
