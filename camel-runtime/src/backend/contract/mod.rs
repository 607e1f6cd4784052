//! The contract for sources that can redeliver and for their sinks, as tests to run on a real server.
//!
//! Implement [`Server`], and let [`contract_tests!`](tests) write a `#[tokio::test]` for each
//! function here. A function panics at the first rule that is broken, and names it. Each uses a queue
//! of its own, so they can run together. "Queue" stands for a topic, an outbox or a folder too.

#![allow(clippy::missing_panics_doc, reason = "every function here panics, as said above")]

mod delivery;
mod faults;
mod logs;
mod outages;
mod trial;

pub use crate::__contract_tests as tests;
pub use delivery::{
    a_backlog_shows_in_the_health_report, a_stuck_message_holds_up_no_other_key,
    messages_cross_and_are_acknowledged,
};
pub use faults::{
    a_consumer_slower_than_the_timeout_loses_nothing, a_frozen_consumer_loses_nothing,
    a_queue_that_is_deleted_and_made_again_is_read_whole, a_sink_whose_queue_is_gone_loses_nothing,
    a_sink_without_rights_has_an_outage, a_source_without_rights_says_so,
};
pub use logs::capture_logs;
pub use outages::{
    a_long_outage_loses_nothing, restarts_during_an_outage_lose_nothing, retry_after_is_obeyed,
    waits_grow_through_an_outage,
};

use std::time::Duration;

use crate::{CamelContext, Sink, Source};

/// A running server, and the endpoints under test.
pub trait Server: Send + Sync + 'static {
    /// What reads a queue.
    type Source: Source;
    /// What sends to a queue.
    type Sink: Sink;

    /// A new context with the connections that the endpoints of `queue` need. They should sign in as
    /// a user who has only the rights that the manual lists.
    fn context(&self, queue: &str) -> impl Future<Output = CamelContext> + Send;

    /// A source of `queue`. Several of them share the queue's messages.
    fn source(&self, queue: &str, prefetch: usize, redelivery_delay: Duration) -> Self::Source;

    /// A sink to `queue`. Each message has the header `key`, which is `stuck` or `healthy`. A queue
    /// that keeps an order must keep those two apart, as in two partitions.
    fn sink(&self, queue: &str) -> Self::Sink;

    /// How long the server waits for a consumer that is slow or silent before it takes messages
    /// back. Configure a few seconds. If it waits for ever, give any short time.
    fn timeout(&self) -> Duration;

    /// For a server that sets its timeout for each queue: only the rules that call this need the
    /// short one.
    fn shorten_timeout(&self, _queue: &str) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Makes the queue, unless it exists.
    fn create(&self, queue: &str) -> impl Future<Output = ()> + Send;

    /// Deletes the queue and its messages.
    fn delete(&self, queue: &str) -> impl Future<Output = ()> + Send;

    /// How many of the queue's messages are not acknowledged, or `None` if there is no such queue.
    fn count(&self, queue: &str) -> impl Future<Output = Option<usize>> + Send;

    /// Gives or takes away the rights of the contexts of `queue`. If the server checks rights only
    /// when a client connects, this must also cut those clients off.
    fn set_rights(&self, queue: &str, are_granted: bool) -> impl Future<Output = ()> + Send;

    /// Whether the source reports a depth or a lag. Some protocols cannot ask for one.
    fn reports_backlog(&self) -> bool {
        true
    }
}

/// Writes a test for each rule of the contract. The argument is an expression for an
/// `Option<Arc<impl Server>>`, in which `.await` may be used. `None` skips the test.
#[doc(hidden)]
#[macro_export]
macro_rules! __contract_tests {
    ($server:expr) => {
        $crate::__contract_tests!($server;
            messages_cross_and_are_acknowledged
            a_backlog_shows_in_the_health_report
            a_stuck_message_holds_up_no_other_key
            a_long_outage_loses_nothing
            restarts_during_an_outage_lose_nothing
            retry_after_is_obeyed
            waits_grow_through_an_outage
            a_consumer_slower_than_the_timeout_loses_nothing
            a_frozen_consumer_loses_nothing
            a_queue_that_is_deleted_and_made_again_is_read_whole
            a_source_without_rights_says_so
            a_sink_whose_queue_is_gone_loses_nothing
            a_sink_without_rights_has_an_outage
        );
    };
    ($server:expr; $($rule:ident)+) => {$(
        #[tokio::test]
        async fn $rule() {
            let _logs = $crate::backend::contract::capture_logs();
            if let Some(server) = $server {
                $crate::backend::contract::$rule(server).await;
            }
        }
    )+};
}
