//! Running children, one at a time or several, and gathering how they ended.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::task::JoinSet;
use tracing::Instrument;

use super::combine::{Combine, Gathering, MAX_BYTES, MAX_MESSAGES};
use crate::engine::Parent;
use crate::engine::activity::{Activity, Work};
use crate::exchange::Mark;
use crate::steps::StepResult;
use crate::steps::failure::is_past_handling;
use crate::steps::sequence::Boxed;
use crate::{CamelError, Exchange, Message};

pub(super) struct Rules {
    pub(super) threads: usize,
    pub(super) stop_on_error: bool,
    pub(super) collect: Option<Combine>,
}

/// The options that `split`, `multicast` and `recipient_list` share.
macro_rules! brood_options {
    () => {
        /// Starts no further child once one has failed. The default is to run them all first.
        #[must_use]
        pub fn stop_on_error(mut self, stop_on_error: bool) -> Self {
            self.rules.stop_on_error = stop_on_error;
            self
        }

        /// Makes the message of the children's results, in their order.
        #[must_use]
        pub fn collect(mut self, collect: Option<$crate::steps::combine::Combine>) -> Self {
            self.rules.collect = collect;
            self
        }
    };
}
pub(super) use brood_options;

impl Rules {
    pub(super) const DEFAULT: Self = Self { threads: 1, stop_on_error: false, collect: None };
}

type Ended = (usize, Exchange, StepResult);

pub(super) struct Brood<'a> {
    /// Dropped first, which cancels the children.
    running: JoinSet<Ended>,
    pub(super) parent: Parent<'a>,
    rules: &'a Rules,
    activity: &'a Arc<Activity>,
    started: usize,
    /// That of the first child by its place, so that threads do not change it.
    failure: Option<(usize, Box<CamelError>)>,
    must_stop: bool,
    /// By place. Unless they are collected, only the last is kept, and only if it is wanted.
    results: BTreeMap<usize, Message>,
    collected_bytes: usize,
    keeps_last: bool,
}

impl<'a> Brood<'a> {
    pub(super) fn new(
        exchange: &'a mut Exchange,
        rules: &'a Rules,
        activity: &'a Arc<Activity>,
        keeps_last: bool,
    ) -> Self {
        Self {
            running: JoinSet::new(),
            parent: Parent::new(exchange, activity),
            rules,
            activity,
            started: 0,
            failure: None,
            must_stop: false,
            results: BTreeMap::new(),
            collected_bytes: 0,
            keeps_last,
        }
    }

    /// Runs a child, or starts it. False if no more should follow.
    #[inline]
    pub(super) async fn start(&mut self, steps: &Arc<Boxed>, mut child: Exchange) -> bool {
        if let Err(error) = self.parent.exchange.ledger.check_leases() {
            self.fail(error);
            return false;
        }
        let place = self.started;
        self.started += 1;
        // Children in a transaction take turns, since rolling one back would undo the others too.
        let mark = child.mark();
        if self.rules.threads == 1 || mark.is_some() {
            let mut result = self.parent.family.run(steps, &mut child).await;
            if let Some(mark) = &mark {
                result = Box::pin(undo_failed(mark, result, child.was_handled)).await;
            }
            self.note(place, &mut child, result);
            tokio::task::coop::consume_budget().await;
        } else {
            let (family, steps) = (Arc::clone(&self.parent.family), Arc::clone(steps));
            let work = Work::begin(Arc::clone(self.activity));
            let running = async move {
                let result = work.inside(Box::pin(family.run(&steps, &mut child))).await;
                (place, child, result)
            };
            self.running.spawn(running.in_current_span());
            if self.running.len() >= self.rules.threads {
                self.join_one().await;
            }
        }
        !self.must_stop
    }

    /// For an error that is no child's.
    pub(super) fn fail(&mut self, error: Box<CamelError>) {
        self.must_stop = true;
        self.failure.get_or_insert((self.started, error));
    }

    async fn join_one(&mut self) {
        match self.running.join_next().await {
            Some(Ok((place, mut child, result))) => self.note(place, &mut child, result),
            Some(Err(_)) => self.fail(CamelError::Cancelled.into()),
            None => {}
        }
    }

    #[inline]
    fn note(&mut self, place: usize, child: &mut Exchange, result: StepResult) {
        let Err(error) = result else {
            if !child.was_handled && (self.keeps_last || self.rules.collect.is_some()) {
                self.keep(place, std::mem::take(&mut child.input));
            }
            return;
        };
        // These are not the child's own fault, and would be the next one's too.
        let is_general = is_past_handling(&error, child) || error.is_outage();
        self.must_stop |= self.rules.stop_on_error || is_general;
        if is_general || self.failure.as_ref().is_none_or(|(first, _)| place < *first) {
            self.parent.exchange.take_over_failure(child);
            self.failure = Some((if is_general { 0 } else { place }, error));
        }
    }

    fn keep(&mut self, place: usize, result: Message) {
        self.collected_bytes += result.body.loaded_len();
        self.results.insert(place, result);
        if self.rules.collect.is_none() {
            if self.results.len() > 1 {
                self.results.pop_first();
            }
        } else if self.results.len() > MAX_MESSAGES || self.collected_bytes > MAX_BYTES {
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
        let result = match self.failure.take() {
            Some((_, error)) => Err(error),
            None => self.take_results().await.map_err(Box::new),
        };
        // A retry of the whole would repeat the children that have run.
        result.inspect_err(|_| {
            self.parent.exchange.trouble().remedies.retries_are_over |= self.started > 0;
        })
    }

    async fn take_results(&mut self) -> Result<(), CamelError> {
        let input = &mut self.parent.exchange.input;
        let Some(how) = &self.rules.collect else {
            if let Some((_, last)) = self.results.pop_last() {
                *input = last;
            }
            return Ok(());
        };
        let mut gathering = Gathering::default();
        for result in self.results.values() {
            result.body.load().await?;
            gathering.add(how, result)?;
        }
        let combined = gathering.finish(how)?;
        input.body = combined.body;
        input.headers.overlay(&combined.headers, |_| true);
        Ok(())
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
