//! What holds while the server works.

use std::sync::Arc;
use std::time::Duration;

use super::Server;
use super::trial::{PREFETCH, Reaction, STUCK, Trial, backlog, bodies, source_check};
use crate::Backlog;

/// With no fault, each message runs once and is acknowledged.
pub async fn messages_cross_and_are_acknowledged(server: Arc<impl Server>) {
    let trial = Trial::on_a_new_queue(server).await;
    let all = bodies(0..3 * PREFETCH);
    trial.send(&all[..PREFETCH]).await;
    let consumer = trial.consumer().await;
    trial.send(&all[PREFETCH..]).await;
    trial.finish(&consumer, &all).await;
    assert_eq!(trial.total_attempts(), all.len(), "with no fault, no message may repeat");
}

/// The depth or lag counts every message that is not acknowledged, and returns to zero.
pub async fn a_backlog_shows_in_the_health_report(server: Arc<impl Server>) {
    let trial = Trial::on_a_new_queue(server).await;
    let all = bodies(0..3 * PREFETCH);
    trial.react(|_, _| Reaction::Outage);
    trial.send(&all).await;
    let consumer = trial.consumer().await;
    let waiting = async || {
        let Backlog { depth, lag, .. } = backlog(&consumer).await;
        depth.or(lag.into_values().reduce(|sum, lag| sum + lag))
    };
    let expected = |count: usize| trial.server.reports_backlog().then_some(count as u64);
    trial.until("the backlog must show", async || waiting().await == expected(all.len())).await;
    trial.react(|_, _| Reaction::Succeed);
    trial.until("the backlog must end", async || waiting().await == expected(0)).await;
    trial.finish(&consumer, &all).await;
}

/// While one message keeps failing, many more than the prefetch pass it. The source stays ready,
/// and the age of the stuck message shows.
pub async fn a_stuck_message_holds_up_no_other_key(server: Arc<impl Server>) {
    const NOTICEABLE: Duration = Duration::from_secs(2);
    let trial = Trial::on_a_new_queue(server).await;
    let stuck = vec![STUCK.to_owned()];
    let healthy = bodies(0..5 * PREFETCH);
    trial.react(|body, _| if body == STUCK { Reaction::Outage } else { Reaction::Succeed });
    trial.send(&stuck).await;
    let consumer = trial.consumer().await;
    trial.until("a message must arrive", async || trial.total_attempts() > 0).await;
    trial.send(&healthy).await;
    trial.until("healthy messages must flow", async || trial.are_done(&healthy)).await;
    trial
        .until("the source must be ready, and show the age of a stuck message", async || {
            let check = source_check(&consumer).await;
            check.problem.is_none()
                && check.backlog.is_some_and(|it| it.oldest_unsettled > NOTICEABLE)
        })
        .await;
    trial.react(|_, _| Reaction::Succeed);
    trial.finish(&consumer, &stuck).await;
}
