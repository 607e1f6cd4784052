mod groups;
mod runner;

use std::sync::Arc;
use std::time::Duration;

use groups::{Groups, Limits};

use super::combine::{Combine, MAX_MESSAGES};
use super::limits::{check_count, prepare_shared};
use crate::engine::window::Waiting;
use crate::expression::{Expression, Predicate};
use crate::setup::{Fact, Resolved};
use crate::steps::sequence::Boxed;
use crate::steps::{Step, StepResult};
use crate::{CamelError, Exchange, Setup};

const OUTLIVES_TRANSACTION: &str =
    "the key would be done before the batch; aggregate first, or after an `outbox:`";

/// Gathers messages by key, and runs its block once for each batch. An input goes on after the
/// block at once, and is acknowledged only with its batch.
///
/// ```
/// # camel_runtime::doc_route! { "1,2,3,4" => "1,2,3,4",
/// .split(delimiter(",")) {
///     .aggregate("all", completion_size = 2, completion_timeout = "5s") { .log("a batch: ${body}") }
/// }
/// # }
/// ```
pub fn aggregate<K: Expression>(key: K, block: impl Step) -> Aggregate<K> {
    let limits =
        Limits { size: None, timeout: Duration::from_secs(10), max_age: None, groups: 10_000 };
    Aggregate {
        key,
        block: Arc::new(Boxed::new(block)),
        limits,
        completion: None,
        combine: Combine::JsonArray,
        groups: Resolved::pending(),
    }
}

pub struct Aggregate<K> {
    key: K,
    block: Arc<Boxed>,
    limits: Limits,
    completion: Option<Box<dyn Predicate>>,
    combine: Combine,
    groups: Resolved<Arc<Groups>>,
}

impl<K> Aggregate<K> {
    /// Completes a batch at this many inputs.
    #[must_use]
    pub fn completion_size(mut self, size: usize) -> Self {
        self.limits.size = Some(size);
        self
    }

    /// Completes a batch that has had no input for this long. The default is 10 seconds.
    #[must_use]
    pub fn completion_timeout(mut self, timeout: Duration) -> Self {
        self.limits.timeout = timeout;
        self
    }

    /// Completes a batch this long after its first input, even while others keep coming.
    #[must_use]
    pub fn max_age(mut self, age: Duration) -> Self {
        self.limits.max_age = Some(age);
        self
    }

    /// Completes a batch with an input of which this holds.
    #[must_use]
    pub fn completion(self, predicate: impl Predicate) -> Self {
        Self { completion: Some(Box::new(predicate)), ..self }
    }

    /// How the inputs become one message. The default is a JSON array.
    #[must_use]
    pub fn combine(self, combine: Option<Combine>) -> Self {
        Self { combine: combine.unwrap_or(Combine::JsonArray), ..self }
    }

    /// How many batches may be open. An input for one more fails. The default is 10,000.
    #[must_use]
    pub fn max_groups(mut self, groups: usize) -> Self {
        self.limits.groups = groups;
        self
    }
}

impl<K: Expression> Step for Aggregate<K> {
    fn prepare(&mut self, setup: &mut Setup) {
        check_count("`max_groups`", self.limits.groups, setup);
        if self.limits.size.is_some_and(|size| !(1..=MAX_MESSAGES).contains(&size)) {
            setup.fault(format_args!("`completion_size` must be from 1 to {MAX_MESSAGES}"));
        }
        let periods = Duration::from_millis(1)..=Duration::from_hours(366 * 24);
        if !periods.contains(&self.limits.timeout) {
            setup.fault("`completion_timeout` must be from 1ms to a year");
        }
        if self.limits.max_age.is_some_and(|age| !periods.contains(&age)) {
            setup.fault("`max_age` must be from 1ms to a year");
        }
        if let Some(size) = self.limits.size.filter(|_| !setup.is_repeated) {
            setup.note(Fact::Batch(size, setup.position.location));
        }
        setup.bind_to(None, OUTLIVES_TRANSACTION);
        self.key.prepare_key(setup);
        if let Some(completion) = &mut self.completion {
            completion.prepare(setup);
        }
        setup.with_waiting(Waiting::Pointless, |setup| {
            setup.branch(|setup| prepare_shared(&mut self.block, setup));
        });
        let groups = Arc::new(Groups::new(self.limits, self.combine.clone(), setup));
        runner::register(&groups, &self.block, setup);
        self.groups.set(Some(groups));
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        // `start()` refuses an `aggregate` in a transaction, but cannot see one that is reached
        // through an `on_exception` with `continued`.
        if exchange.open_transaction().is_some() {
            return Err(CamelError::configuration(format!(
                "`aggregate` is in a transaction: {OUTLIVES_TRANSACTION}"
            ))
            .into());
        }
        exchange.input.body.load().await?;
        let key = self.key.key(exchange)?.into_text();
        let is_last = self
            .completion
            .as_ref()
            .map_or(Ok(false), |completion| completion.matches(exchange))?;
        let groups = self.groups.get()?;
        let mut may_wait = true;
        while !groups.try_add(&key, is_last, may_wait, exchange)? {
            may_wait = Box::pin(groups.wait_for_room(exchange)).await;
        }
        Ok(())
    }
}
