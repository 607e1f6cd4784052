//! Loops. Each has a bound.

use tokio::task::coop::consume_budget;

use super::limits::{MAX_COUNT, check_count};
use crate::expression::Predicate;
use crate::setup::Note;
use crate::steps::{Step, StepResult};
use crate::{CamelError, Exchange, Setup, Text};

const INDEX: Text = Text::from_static("CamelLoopIndex");

/// Runs its block `count` times on the same exchange, with the property `CamelLoopIndex`.
///
/// ```
/// # camel_runtime::doc_route! { "" => "012",
/// .loop(3) { .set_body("${body}${exchangeProperty.CamelLoopIndex}") }
/// # }
/// ```
pub fn r#loop<S: Step>(count: u32, block: S) -> Loop<S> {
    Loop { count, block }
}

pub struct Loop<S> {
    count: u32,
    block: S,
}

impl<S> Loop<S> {
    #[must_use]
    pub fn argument(self, count: u32) -> Self {
        Self { count, ..self }
    }
}

impl<S: Step> Step for Loop<S> {
    fn prepare(&mut self, setup: &mut Setup) {
        if self.count as usize > MAX_COUNT {
            setup.fault(format_args!("the count must be from 0 to {MAX_COUNT}"));
        }
        setup.describe(Note::Loop { count: self.count });
        setup.repeated(|setup| self.block.prepare(setup));
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        for index in 0..self.count {
            if exchange.stopped {
                break;
            }
            exchange.set_property(INDEX, index);
            self.block.run(exchange).await?;
            consume_budget().await;
        }
        Ok(())
    }
}

/// Runs its block for as long as the predicate holds, and fails if that is more than `max` times.
///
/// ```
/// # camel_runtime::doc_route! { "" => "xxx",
/// .loop_while("${body} != 'xxx'", max = 10) { .set_body("${body}x") }
/// # }
/// ```
pub fn loop_while<P: Predicate, S: Step>(predicate: P, block: S) -> LoopWhile<P, S> {
    LoopWhile { predicate, block, max: 1000 }
}

pub struct LoopWhile<P, S> {
    predicate: P,
    block: S,
    max: usize,
}

impl<P, S> LoopWhile<P, S> {
    /// The most times that the block runs. The default is 1,000.
    #[must_use]
    pub fn max(self, max: usize) -> Self {
        Self { max, ..self }
    }
}

impl<P: Predicate, S: Step> Step for LoopWhile<P, S> {
    fn prepare(&mut self, setup: &mut Setup) {
        check_count("`max`", self.max, setup);
        self.predicate.prepare(setup);
        setup.repeated(|setup| self.block.prepare(setup));
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let mut index = 0;
        while !exchange.stopped && self.holds(exchange, index)? {
            if index == self.max {
                let text = format!(
                    "the predicate of `loop_while` still holds after its `max` of {index} rounds"
                );
                return Err(CamelError::LimitExceeded(text.into()).into());
            }
            exchange.set_property(INDEX, index);
            self.block.run(exchange).await?;
            consume_budget().await;
            index += 1;
        }
        Ok(())
    }
}

impl<P: Predicate, S> LoopWhile<P, S> {
    fn holds(&self, exchange: &mut Exchange, rounds: usize) -> Result<bool, CamelError> {
        // If the predicate fails after the first round, a retry of the loop would repeat the rounds
        // that are done.
        self.predicate.matches(exchange).inspect_err(|_| {
            if rounds > 0 {
                exchange.forbid_retry_of_step();
            }
        })
    }
}
