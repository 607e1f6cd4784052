//! `window(n)`: up to `n` exchanges in flight, while each step still sees them in order.
//!
//! An exchange waits for a store or a broker far longer than it computes. So while one waits, the next
//! may run, and their calls overlap.
//!
//! At `start()` the route's text is cut into *stages*. A stage ends with a call that may overlap: the
//! claim of a key, a call for a payload, or a send. A step with a block that can run twice, such as
//! `split`, is one step, and nothing inside it ends a stage. So an exchange only ever moves to a later
//! stage, though it may skip some.
//!
//! Each exchange has a [`Slot`], whose number is its place in the order of arrival.
//!
//! 1. An exchange runs the steps of a stage only once every earlier exchange is past that stage.
//! 2. It is past a stage as soon as it has made the call that ends it, before the answer comes.
//! 3. It runs steps only while it has one of the route's threads, and gives that up whenever it waits
//!    for a call or for its turn. So no thread is held by an exchange that waits for another.
//! 4. One that fails waits until all earlier ones have ended their steps, and keeps its stage until it
//!    has settled. So retries, handlers and dead letters are in order too.
//! 5. After an overlapping call has failed, the calls that were made after it are made again, one at a
//!    time and in order. No new one is made until that is over.
//! 6. If its source then takes a message back to deliver it again in order, the later messages of its
//!    partition start no more steps, and go back too.
//! 7. A step for which these rules are not enough *runs alone*: it waits until every earlier exchange
//!    has settled. `sharing.rs` finds those steps, and looks into called routes for that.
//!
//! With several `threads`, or `ordered_by`, there is no one order to keep. Only rule 3 applies, and
//! exchanges with equal `ordered_by` keys still take turns for the whole route.

mod delays;
mod line;
mod partition_order;
mod payload_keys;
mod plan;
mod runner;
mod sending;
mod sharing;
mod slot;
mod steps;
mod uses;

pub use partition_order::PartitionOrder;
pub(crate) use plan::{Plan, Stage, StepTurn};
pub(crate) use sending::SendPlan;
pub use sending::{Overlap, SendTurn};
pub(crate) use sharing::apply_sharing_rules;
pub(crate) use slot::{KeyName, Occupancy, Slot};
pub(crate) use uses::{KeysUse, PayloadsUse, Shared, Use, Waiting};

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use self::delays::Delays;
use self::line::Line;
use self::runner::Runner;
use super::task::BoxFuture;

pub(crate) const MAX_WINDOW: usize = 50_000;

pub(crate) struct Window {
    /// `None` if there is no one order to keep.
    line: Option<Mutex<Line>>,
    last_stage: Stage,
    rules: Arc<plan::Rules>,
    threads: Semaphore,
    runner: Arc<Runner>,
    delays: Delays,
}

impl Window {
    fn new(plan: &Plan, threads: usize, delays: Delays) -> Arc<Self> {
        let last_stage = plan.stage;
        Arc::new(Self {
            line: plan.keeps_order.then(|| Mutex::new(Line::new(last_stage))),
            last_stage,
            rules: Arc::clone(&plan.rules),
            threads: Semaphore::new(threads),
            runner: Arc::default(),
            delays,
        })
    }

    pub(super) fn keeps_order(&self) -> bool {
        self.line.is_some()
    }

    /// Runs an exchange's whole life. Exchanges that take turns share one task, since handing the turn
    /// from task to task would cost more than most routes do.
    pub(super) fn spawn(&self, exchange: impl Future<Output = ()> + Send + 'static) {
        if self.keeps_order() {
            self.runner.spawn(Box::pin(exchange) as BoxFuture<'static, ()>);
        } else {
            tokio::spawn(exchange);
        }
    }
}
