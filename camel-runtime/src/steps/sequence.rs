//! A block is a tuple of its steps. Tuples are wide so that long routes stay shallow: the
//! compiler limits how deep futures nest.

use super::{Begun, Step, StepResult};
use crate::engine::task::BoxFuture;
use crate::expression::for_tuples;
use crate::{Body, Exchange, Location, Setup};

pub struct Block<T, const N: usize> {
    steps: T,
    locations: [&'static Location; N],
}

pub fn block<T, const N: usize>(
    all: &'static [Location],
    locations: [usize; N],
    steps: T,
) -> Block<T, N> {
    Block { steps, locations: locations.map(|index| all.get(index).unwrap_or(Location::NOWHERE)) }
}

impl Step for () {
    const NEVER_WAITS: bool = true;

    fn run_now(&self, _: &mut Exchange) -> StepResult {
        Ok(())
    }
}

macro_rules! sequence {
    ($($step:ident $index:tt)+) => {
        impl<$($step: Step,)+ const COUNT: usize> Step for Block<($($step,)+), COUNT> {
            const NEVER_WAITS: bool = true $(&& $step::NEVER_WAITS)+;
            const HAS_STAGES: bool = true;

            fn prepare(&mut self, setup: &mut Setup) {
                let owner = setup.position;
                $(
                    setup.move_to(self.locations[$index]);
                    self.steps.$index.prepare(setup);
                )+
                setup.position = owner;
            }

            #[inline]
            fn run_now(&self, exchange: &mut Exchange) -> StepResult {
                $(
                    if !exchange.begin_step(self.locations[$index])? {
                        return Ok(());
                    }
                    self.steps.$index.run_now(exchange)?;
                )+
                Ok(())
            }

            #[inline]
            fn run(&self, exchange: &mut Exchange) -> impl Future<Output = StepResult> + Send {
                self.run_from(0, exchange)
            }

            #[inline]
            fn begin<'a>(&'a self, exchange: &'a mut Exchange) -> Begun<'a> {
                let first_to_wait = 'at_once: {
                    $(
                        match exchange.begin_step(self.locations[$index]) {
                            Ok(true) => {}
                            ended => return Begun::Ended(ended.map(drop)),
                        }
                        match self.steps.$index.try_now(exchange) {
                            Some(Ok(())) => {}
                            Some(failed) => return Begun::Ended(failed),
                            None => break 'at_once $index,
                        }
                    )+
                    return Begun::Ended(Ok(()));
                };
                Begun::Waiting(Box::pin(self.run_from(first_to_wait, exchange)))
            }
        }

        impl<$($step: Step,)+ const COUNT: usize> Block<($($step,)+), COUNT> {
            #[inline]
            async fn run_from(&self, first: u8, exchange: &mut Exchange) -> StepResult {
                $(
                    if first < $index + 1 {
                        if !exchange.begin_step(self.locations[$index])? {
                            return Ok(());
                        }
                        if $step::NEVER_WAITS {
                            self.steps.$index.run_now(exchange)?;
                        } else {
                            self.steps.$index.run(exchange).await?;
                        }
                    }
                )+
                Ok(())
            }
        }
    };
}
for_tuples!(sequence);

/// A block with its type erased, at the price of one allocation for a run that waits. Each route is one, and the
/// macro adds more where blocks nest too deep for the compiler.
pub struct Boxed {
    block: Box<dyn ErasedStep>,
    pub(crate) never_waits: bool,
}

pub(super) trait ErasedStep: Send + Sync {
    fn prepare(&mut self, setup: &mut Setup);

    fn run<'a>(&'a self, exchange: &'a mut Exchange) -> BoxFuture<'a, StepResult>;

    fn run_now(&self, exchange: &mut Exchange) -> StepResult;

    fn begin<'a>(&'a self, exchange: &'a mut Exchange) -> Begun<'a> {
        Begun::Waiting(self.run(exchange))
    }
}

impl<S: Step> ErasedStep for S {
    fn prepare(&mut self, setup: &mut Setup) {
        Step::prepare(self, setup);
    }

    fn run<'a>(&'a self, exchange: &'a mut Exchange) -> BoxFuture<'a, StepResult> {
        Box::pin(Step::run(self, exchange))
    }

    fn run_now(&self, exchange: &mut Exchange) -> StepResult {
        // Testing the constant stops the compiler from emitting an unused `run_now` for a block
        // that waits.
        if S::NEVER_WAITS { Step::run_now(self, exchange) } else { Ok(()) }
    }

    fn begin<'a>(&'a self, exchange: &'a mut Exchange) -> Begun<'a> {
        if S::NEVER_WAITS {
            Begun::Ended(ErasedStep::run_now(self, exchange))
        } else {
            Step::begin(self, exchange)
        }
    }
}

impl Boxed {
    pub fn new<S: Step>(block: S) -> Self {
        Self { block: Box::new(block), never_waits: S::NEVER_WAITS }
    }

    pub(super) fn of_erased(block: impl ErasedStep + 'static, never_waits: bool) -> Self {
        Self { block: Box::new(block), never_waits }
    }

    /// Runs the block with no future. It does nothing unless `never_waits` is true.
    #[inline]
    pub(crate) fn run_now(&self, exchange: &mut Exchange) -> StepResult {
        self.block.run_now(exchange)
    }

    #[inline]
    pub(crate) fn start<'a>(&'a self, exchange: &'a mut Exchange) -> BoxFuture<'a, StepResult> {
        self.block.run(exchange)
    }
}

impl Step for Boxed {
    const HAS_STAGES: bool = true;

    fn prepare(&mut self, setup: &mut Setup) {
        self.block.prepare(setup);
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        self.start(exchange).await
    }

    #[inline]
    fn begin<'a>(&'a self, exchange: &'a mut Exchange) -> Begun<'a> {
        self.block.begin(exchange)
    }
}

/// Placed by the macro before a step whose expressions read the body, in case it is a stream.
pub struct LoadBody;

impl Step for LoadBody {
    #[inline]
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        Ok(exchange.input.body.load().await?)
    }

    #[inline]
    fn try_now(&self, exchange: &mut Exchange) -> Option<StepResult> {
        (!matches!(exchange.input.body, Body::Stream(_))).then_some(Ok(()))
    }
}
