//! What holds while something that the route needs is down.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Server;
use super::trial::{PREFETCH, Reaction, Trial, bodies, ok};

/// More than any broker's default limit of deliveries. RabbitMQ's is 20, and Artemis's 10.
const BEYOND_ANY_LIMIT: usize = 25;

/// The outage outlasts the server's timeout and its limit of deliveries.
pub async fn a_long_outage_loses_nothing(server: Arc<impl Server>) {
    let trial = Trial::with_a_short_timeout(server).await;
    let all = bodies(0..PREFETCH / 2);
    trial.react(|_, _| Reaction::Outage);
    trial.send(&all).await;
    let consumer = trial.consumer().await;
    let ends = Instant::now() + trial.server.timeout() * 2;
    trial
        .until("a message must be retried through an outage", async || {
            trial.attempts(&all[0]).len() > BEYOND_ANY_LIMIT && Instant::now() > ends
        })
        .await;
    trial.react(|_, _| Reaction::Succeed);
    trial.finish(&consumer, &all).await;
}

/// The service starts and stops 25 times, and tries a message each time.
pub async fn restarts_during_an_outage_lose_nothing(server: Arc<impl Server>) {
    let trial = Trial::on_a_new_queue(server).await;
    let all = bodies(0..PREFETCH / 2);
    trial.react(|_, _| Reaction::Outage);
    trial.send(&all).await;
    for _ in 0..BEYOND_ANY_LIMIT {
        let before = trial.total_attempts();
        let consumer = trial.consumer().await;
        trial
            .until("messages must outlast restarts", async || trial.total_attempts() > before)
            .await;
        ok(consumer.stop().await);
    }
    trial.react(|_, _| Reaction::Succeed);
    trial.finish(&trial.consumer().await, &all).await;
}

/// No message comes again before the time that its error asked for.
pub async fn retry_after_is_obeyed(server: Arc<impl Server>) {
    let trial = Trial::on_a_new_queue(server).await;
    // Once the timeout has passed the server may take a message back, and deliver it at once.
    let asked = (trial.server.timeout() / 3).min(Duration::from_secs(1));
    let all = bodies(0..3);
    trial.react(move |_, earlier| match earlier {
        0 => Reaction::RetryAfter(asked),
        _ => Reaction::Succeed,
    });
    trial.send(&all).await;
    trial.finish(&trial.consumer().await, &all).await;
    let attempts = trial.attempts(&all[0]);
    let waited = attempts[1] - attempts[0];
    assert!(waited >= asked, "a message must wait for {asked:?} as asked, not {waited:?}");
}

/// The wait before each attempt doubles.
pub async fn waits_grow_through_an_outage(server: Arc<impl Server>) {
    const OUTAGES: usize = 5;
    let mut trial = Trial::on_a_new_queue(server).await;
    trial.redelivery_delay = (trial.server.timeout() / 100).min(Duration::from_millis(50));
    let all = bodies(0..1);
    trial.react(|_, earlier| if earlier < OUTAGES { Reaction::Outage } else { Reaction::Succeed });
    trial.send(&all).await;
    trial.finish(&trial.consumer().await, &all).await;
    let mut least = trial.redelivery_delay;
    for pair in trial.attempts(&all[0])[..=OUTAGES].windows(2) {
        let waited = pair[1] - pair[0];
        assert!(waited >= least, "the wait must have grown to {least:?}, not {waited:?}");
        least *= 2;
    }
}
