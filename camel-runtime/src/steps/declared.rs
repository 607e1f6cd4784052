//! The route options `headers(..)` and `properties(..)`, which check a message as it enters.

use super::failure::guard::{Guarded, guarded};
use super::sequence::{Boxed, ErasedStep};
use super::{Step, StepResult};
use crate::engine::task::BoxFuture;
use crate::{CamelError, Exchange, Location, Setup};

/// Declares headers that come with the message. An exchange that lacks one fails as it enters the
/// route, with `InvalidMessage`.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "a",
/// .headers(optional = ["x-trace"])
/// # }
/// ```
#[must_use]
pub fn headers(names: &'static [&'static str]) -> Declared {
    Declared { names, are_headers: true }
}

/// Declares properties that the calling route sets. An exchange that lacks one fails as it enters
/// the route, with `InvalidMessage`.
#[must_use]
pub fn properties(names: &'static [&'static str]) -> Declared {
    Declared { names, are_headers: false }
}

/// The headers that this step sets, which later steps of a strict route may use.
pub fn sets<S>(step: S) -> S {
    step
}

/// The properties that this step sets, which later steps of a strict route may use.
pub fn sets_properties<S>(step: S) -> S {
    step
}

#[derive(Clone, Copy)]
pub struct Declared {
    names: &'static [&'static str],
    are_headers: bool,
}

impl Declared {
    /// Names that steps may use, and that a message may lack.
    #[must_use]
    pub fn optional(self, _names: &'static [&'static str]) -> Self {
        self
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    #[inline]
    fn first_missing(&self, exchange: &Exchange) -> Option<&'static str> {
        self.names.iter().copied().find(|name| {
            let value = if self.are_headers {
                exchange.input.headers.get(name)
            } else {
                exchange.property(name)
            };
            value.is_none_or(crate::Value::is_null)
        })
    }
}

impl Step for Declared {
    const NEVER_WAITS: bool = true;

    fn run_now(&self, exchange: &mut Exchange) -> StepResult {
        let Some(name) = self.first_missing(exchange) else { return Ok(()) };
        let noun = if self.are_headers { "header" } else { "property" };
        let problem = format!("the {noun} `{name}` is missing, and the route declares it");
        Err(CamelError::InvalidMessage(problem.into()).into())
    }
}

/// Puts the checks before a route's steps. `has_clauses` says whether an `on_exception` may have to
/// run when one fails.
pub(crate) fn before(
    steps: Boxed,
    declared: &[(&'static Location, Declared)],
    has_clauses: bool,
) -> Boxed {
    if declared.is_empty() {
        return steps;
    }
    let check = |&(location, names)| Check { location, names, guarded: guarded(names) };
    let never_waits = steps.never_waits && !has_clauses;
    Boxed::of_erased(Entry { checks: declared.iter().map(check).collect(), steps }, never_waits)
}

/// This is no [`Step`], so that a message with all its names costs no future of its own.
struct Entry {
    checks: Vec<Check>,
    steps: Boxed,
}

struct Check {
    location: &'static Location,
    names: Declared,
    /// The same names, under the route's error policy.
    guarded: Guarded<Declared>,
}

impl Entry {
    #[inline]
    fn is_complete(&self, exchange: &Exchange) -> bool {
        self.checks.iter().all(|check| check.names.first_missing(exchange).is_none())
    }
}

impl ErasedStep for Entry {
    fn prepare(&mut self, setup: &mut Setup) {
        let start = setup.position;
        for check in &mut self.checks {
            setup.move_to(check.location);
            Step::prepare(&mut check.guarded, setup);
        }
        setup.position = start;
        Step::prepare(&mut self.steps, setup);
    }

    fn run<'a>(&'a self, exchange: &'a mut Exchange) -> BoxFuture<'a, StepResult> {
        if self.is_complete(exchange) {
            return self.steps.start(exchange);
        }
        Box::pin(async move {
            for check in &self.checks {
                if exchange.begin_step(check.location)? {
                    Step::run(&check.guarded, exchange).await?;
                }
            }
            self.steps.start(exchange).await
        })
    }

    fn run_now(&self, exchange: &mut Exchange) -> StepResult {
        for check in &self.checks {
            if exchange.begin_step(check.location)? {
                Step::run_now(&check.names, exchange)?;
            }
        }
        self.steps.run_now(exchange)
    }
}
