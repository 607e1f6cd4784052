//! What holds when the consumer, the queue or the rights to it fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tokio::sync::oneshot;

use super::Server;
use super::trial::{PREFETCH, Reaction, Trial, bodies, message, ok, source_check};
use crate::{CamelError, ErrorClass, Producer};

/// One exchange takes longer than the server's timeout, and so do the prefetched messages together.
pub async fn a_consumer_slower_than_the_timeout_loses_nothing(server: Arc<impl Server>) {
    let trial = Trial::with_a_short_timeout(server).await;
    let all = bodies(0..PREFETCH + 2);
    let timeout = trial.server.timeout();
    let has_begun = AtomicBool::new(false);
    trial.react(move |_, _| {
        Reaction::Take(if has_begun.swap(true, SeqCst) { timeout / 6 } else { timeout * 3 / 2 })
    });
    trial.send(&all).await;
    trial.finish(&trial.consumer().await, &all).await;
}

/// The only thread of a consumer's runtime is blocked in an exchange for twice the server's timeout,
/// while a second consumer starts. After that the first one works again.
pub async fn a_frozen_consumer_loses_nothing(server: Arc<impl Server>) {
    let trial = Arc::new(Trial::with_a_short_timeout(server).await);
    let all = bodies(0..3 * PREFETCH);
    let pause = trial.server.timeout() * 2;
    let has_frozen = AtomicBool::new(false);
    trial.react(move |_, _| {
        if has_frozen.swap(true, SeqCst) { Reaction::Succeed } else { Reaction::Freeze(pause) }
    });
    let (before, after) = all.split_at(2 * PREFETCH);
    trial.send(before).await;

    let (is_alone, alone) = oneshot::channel::<()>();
    let (has_ended, ended) = oneshot::channel();
    let shared = Arc::clone(&trial);
    let expected = all.clone();
    std::thread::spawn(move || {
        let _logs = super::capture_logs();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.expect("a runtime can be made").block_on(async {
            let consumer = shared.consumer().await;
            _ = alone.await;
            shared.finish(&consumer, &expected).await;
            _ = has_ended.send(());
        });
    });

    trial.until("a message must arrive", async || trial.total_attempts() > 0).await;
    let other = trial.consumer().await;
    trial.until("no message may be lost", async || trial.are_done(before)).await;
    ok(other.stop().await);
    trial.send(after).await;
    drop(is_alone);
    ended.await.expect("the consumer that was frozen must work again");
}

/// A source whose queue has gone either makes it again or is unready. It then reads all of the new
/// queue, which has more messages than the old one had.
pub async fn a_queue_that_is_deleted_and_made_again_is_read_whole(server: Arc<impl Server>) {
    let trial = Trial::on_a_new_queue(server).await;
    let all = bodies(0..40);
    let (old, new) = all.split_at(15);
    trial.send(old).await;
    let consumer = trial.consumer().await;
    let count = async || trial.server.count(&trial.queue).await;
    trial.until("messages must be acknowledged", async || count().await == Some(0)).await;

    trial.server.delete(&trial.queue).await;
    trial
        .until("a source with no queue must not be ready", async || {
            source_check(&consumer).await.problem.is_some() || count().await.is_some()
        })
        .await;
    trial.server.create(&trial.queue).await;
    trial.send(new).await;
    trial.finish(&consumer, &all).await;
}

/// A source that has lost its rights is unready, and goes on when it has them again.
pub async fn a_source_without_rights_says_so(server: Arc<impl Server>) {
    let trial = Trial::on_a_new_queue(server).await;
    let all = bodies(0..2 * PREFETCH);
    trial.react(|_, _| Reaction::Outage);
    trial.send(&all).await;
    let consumer = trial.consumer().await;
    trial.until("a message must arrive", async || trial.total_attempts() > 0).await;

    trial.server.set_rights(&trial.queue, false).await;
    trial.react(|_, _| Reaction::Succeed);
    trial
        .until("a source without rights must be unready, and say why", async || {
            let problem = source_check(&consumer).await.problem.unwrap_or_default().to_lowercase();
            ["permission", "authoriz", "access", "right"].iter().any(|word| problem.contains(word))
        })
        .await;
    trial.server.set_rights(&trial.queue, true).await;
    trial.finish(&consumer, &all).await;
}

/// A send to a queue that has gone either makes the queue again, or is an outage.
pub async fn a_sink_whose_queue_is_gone_loses_nothing(server: Arc<impl Server>) {
    let trial = Trial::on_a_new_queue(server).await;
    let (sender, producer) = trial.producer().await;
    ok(producer.send(message("deleted with its queue")).await);
    trial.server.delete(&trial.queue).await;
    let all = bodies(0..2);
    let is_sent = is_sent(&producer, &all[0]).await;
    trial.server.create(&trial.queue).await;
    send_in_the_end(&trial, &producer, &all[usize::from(is_sent)..]).await;
    ok(sender.stop().await);
    trial.finish(&trial.consumer().await, &all).await;
}

/// Lacking rights is not the fault of a message, so it must not make dead letters.
pub async fn a_sink_without_rights_has_an_outage(server: Arc<impl Server>) {
    let trial = Trial::on_a_new_queue(server).await;
    let (sender, producer) = trial.producer().await;
    let all = bodies(0..2);
    ok(producer.send(message(&all[0])).await);
    trial.server.set_rights(&trial.queue, false).await;
    trial.until("a send needs rights", async || !is_sent(&producer, &all[0]).await).await;
    trial.server.set_rights(&trial.queue, true).await;
    send_in_the_end(&trial, &producer, &all[1..]).await;
    ok(sender.stop().await);
    trial.finish(&trial.consumer().await, &all).await;
}

async fn is_sent(producer: &Producer, body: &str) -> bool {
    let sent = producer.send(message(body)).await;
    let must_be_an_outage = |error: &CamelError| {
        let cause = error.with_causes();
        assert_eq!(error.class(), ErrorClass::Outage, "this is no fault of the message: {cause}");
    };
    sent.inspect_err(must_be_an_outage).is_ok()
}

async fn send_in_the_end(trial: &Trial<impl Server>, producer: &Producer, bodies: &[String]) {
    for body in bodies {
        trial.until("a sink must recover", async || is_sent(producer, body).await).await;
    }
}
