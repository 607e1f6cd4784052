//! Runs the children of a `split` or `multicast`, one at a time or several, and collects their
//! results.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::task::JoinSet;

use super::combine::{Combine, Combiner, MAX_BYTES, MAX_MESSAGES};
use crate::engine::activity::{Activity, Work};
use crate::engine::window::Waiting;
use crate::settle::{Mark, Parent};
use crate::setup::Note;
use crate::steps::StepResult;
use crate::steps::failure::is_past_handling;
use crate::steps::sequence::Boxed;
use crate::telemetry::log_fields::with_log_fields;
use crate::{CamelError, Exchange, Message, Setup};

pub(super) struct Rules {
    pub(super) threads: usize,
    pub(super) stop_on_error: bool,
    pub(super) collect: Option<Combine>,
    pub(super) settle_with_parent: bool,
}

/// The options that `split`, `multicast` and `recipient_list` share.
macro_rules! fan_out_options {
    () => {
        /// Starts no further child once one has failed. The default is to run them all first.
        #[must_use]
        pub fn stop_on_error(mut self, stop_on_error: bool) -> Self {
            self.rules.stop_on_error = stop_on_error;
            self
        }

        /// Combines the children's results, in their order, into the message that goes on.
        #[must_use]
        pub fn collect(mut self, collect: Option<$crate::steps::combine::Combine>) -> Self {
            self.rules.collect = collect;
            self
        }

        /// Confirms the children's idempotent keys only when the whole exchange has succeeded, so
        /// that a redelivery runs every child again. By default each is confirmed as its child ends.
        #[must_use]
        pub fn settle_with_parent(mut self, settle_with_parent: bool) -> Self {
            self.rules.settle_with_parent = settle_with_parent;
            self
        }
    };
}
pub(super) use fan_out_options;

impl Rules {
    pub(super) const DEFAULT: Self =
        Self { threads: 1, stop_on_error: false, collect: None, settle_with_parent: false };

    pub(super) fn waiting(&self) -> Waiting {
        if self.threads > 1 { Waiting::Forbidden } else { Waiting::Allowed }
    }

    pub(super) fn describe(&self, setup: &mut Setup) {
        setup.describe(Note::Children { settle_with_parent: self.settle_with_parent });
    }
}

type Ended = (usize, Exchange, StepResult);

pub(super) struct FanOut<'a> {
    /// Declared before `parent`, so that a drop cancels the children first.
    running: JoinSet<Ended>,
    pub(super) parent: Parent<'a>,
    rules: &'a Rules,
    activity: &'a Arc<Activity>,
    started: usize,
    /// The error of the failed child with the lowest index, so that timing does not decide which
    /// error is reported. An outage or an interruption comes before any other error.
    failure: Option<(usize, Box<CamelError>)>,
    must_stop: bool,
    /// The children's messages by index: all if they are collected, or else that of the last copy.
    results: BTreeMap<usize, Message>,
    collected_bytes: usize,
    /// How many children there will be, if each is a copy of the whole message and not a part of it.
    copies: Option<usize>,
    was_any_handled: bool,
}

impl<'a> FanOut<'a> {
    pub(super) async fn new(
        exchange: &'a mut Exchange,
        rules: &'a Rules,
        activity: &'a Arc<Activity>,
        copies: Option<usize>,
    ) -> Self {
        Self {
            running: JoinSet::new(),
            parent: Parent::new(exchange, activity, rules.settle_with_parent).await,
            rules,
            activity,
            started: 0,
            failure: None,
            must_stop: false,
            results: BTreeMap::new(),
            collected_bytes: 0,
            copies,
            was_any_handled: false,
        }
    }

    /// Runs a child, or starts it. False if no more should follow.
    #[inline]
    pub(super) async fn start(&mut self, steps: &Arc<Boxed>, mut child: Exchange) -> bool {
        if let Err(error) = self.parent.scope.check_leases() {
            self.fail(error);
            return false;
        }
        let index = self.started;
        self.started += 1;
        child.runs_beside_relatives |= self.rules.threads > 1;
        // Children in a transaction take turns, since rolling one back would undo the others too.
        let mark = child.mark_transaction();
        if self.rules.threads == 1 || mark.is_some() {
            let mut result = self.parent.children.run(steps, &mut child).await;
            if let Some(mark) = &mark {
                result = Box::pin(undo_failed(mark, result, child.was_handled)).await;
            }
            self.note(index, &mut child, result);
            tokio::task::coop::consume_budget().await;
        } else {
            let children = Arc::clone(&self.parent.children);
            let steps = Arc::clone(steps);
            let work = Work::begin(Arc::clone(self.activity));
            let running = async move {
                let result = work.inside(Box::pin(children.run(&steps, &mut child))).await;
                child.slot().inspect(|slot| slot.lend_thread_if_a_part_waits());
                (index, child, result)
            };
            with_log_fields!(running => self.running.spawn(running));
            if self.running.len() >= self.rules.threads {
                self.join_one().await;
            }
        }
        !self.must_stop
    }

    /// Stops the fan-out with an error that came from no child, such as a read error of the
    /// splitter.
    pub(super) fn fail(&mut self, error: Box<CamelError>) {
        self.must_stop = true;
        self.failure.get_or_insert((self.started, error));
    }

    async fn join_one(&mut self) {
        match self.running.join_next().await {
            Some(Ok((index, mut child, result))) => self.note(index, &mut child, result),
            Some(Err(_)) => self.fail(CamelError::Cancelled.into()),
            None => {}
        }
    }

    #[inline]
    fn note(&mut self, index: usize, child: &mut Exchange, result: StepResult) {
        let Err(error) = result else {
            self.was_any_handled |= child.was_handled;
            let is_wanted = self.rules.collect.is_some() || self.copies == Some(index + 1);
            if is_wanted && !child.was_handled {
                self.keep(index, std::mem::take(&mut child.input));
            }
            return;
        };
        // An outage or an interruption is not the child's own fault, and would fail the next child too.
        let is_general = is_past_handling(&error, child) || error.is_outage();
        self.must_stop |= self.rules.stop_on_error || is_general;
        if is_general || self.failure.as_ref().is_none_or(|(first, _)| index < *first) {
            self.parent.scope.take_over_failure(child);
            self.failure = Some((if is_general { 0 } else { index }, error));
        }
    }

    fn keep(&mut self, index: usize, result: Message) {
        self.collected_bytes += result.body.loaded_len();
        self.results.insert(index, result);
        let is_too_much = self.results.len() > MAX_MESSAGES || self.collected_bytes > MAX_BYTES;
        if self.rules.collect.is_some() && is_too_much {
            let text = format!(
                "`collect` takes at most {MAX_MESSAGES} results and {MAX_BYTES} bytes; use `aggregate` for more"
            );
            self.fail(CamelError::LimitExceeded(text.into()).into());
        }
    }

    pub(super) async fn finish(mut self) -> StepResult {
        while !self.running.is_empty() {
            self.join_one().await;
        }
        if self.rules.threads > 1
            && let Some(slot) = self.parent.scope.slot()
        {
            slot.take_thread().await;
        }
        let result = match self.failure.take() {
            Some((_, error)) => Err(error),
            None => self.succeed().await.map_err(Box::new),
        };
        // A retry of the whole step would repeat the children that have run.
        if result.is_err() && self.started > 0 {
            self.parent.scope.forbid_retry_of_step();
        }
        result
    }

    async fn succeed(&mut self) -> Result<(), CamelError> {
        let combined = self.combine_results().await?;
        self.parent.finish(self.copies.is_some() && self.was_any_handled).await?;
        let input = &mut self.parent.scope.input;
        if let Some(combined) = combined {
            input.body = combined.body;
            input.headers.overlay(&combined.headers, |_| true);
        } else if let Some((_, last)) = self.results.pop_last() {
            *input = last;
        }
        Ok(())
    }

    /// The children's results as one message, or `None` without the option `collect`.
    async fn combine_results(&self) -> Result<Option<Message>, CamelError> {
        let Some(how) = &self.rules.collect else { return Ok(None) };
        let mut combiner = Combiner::default();
        for result in self.results.values() {
            result.body.load().await?;
            combiner.add(how, result)?;
        }
        combiner.finish(how).map(Some)
    }
}

async fn undo_failed(mark: &Mark, result: StepResult, was_handled: bool) -> StepResult {
    match &result {
        Err(error) => Mark::recover(Some(mark), error).await?,
        Ok(()) if was_handled => mark.roll_back().await?,
        Ok(()) => {}
    }
    result
}
