use std::time::Duration;

use tokio::time::sleep;

use super::limits::check_count;
use super::{Step, StepResult};
use crate::expression::function::function;
use crate::expression::{Expression, Output};
use crate::setup::parse_duration;
use crate::telemetry::logging::quoted;
use crate::{BoxError, CamelError, Exchange, Setup, Value};

const HOLDS_LOCKS: &str = "the exchange that gets the thread could wait for this one's locks; remove \
                           `release_thread`, or wait outside the block";

/// Waits for a duration or, with `max`, for as long as an expression says. The exchange keeps its leases,
/// and its thread too unless `release_thread` is true.
///
/// ```
/// # camel_runtime::doc_route! { "5" => "5",
/// .delay("10ms")
/// .delay(body(), max = "1m", release_thread = true)
/// # }
/// ```
#[must_use]
pub fn delay<W: Wait>(wait: W) -> Delay<W> {
    Delay { wait, max: Duration::MAX, releases_thread: false, max_waiting: 1000 }
}

pub struct Delay<W> {
    wait: W,
    max: Duration,
    releases_thread: bool,
    max_waiting: usize,
}

impl<W> Delay<W> {
    #[must_use]
    pub fn argument(self, wait: W) -> Self {
        Self { wait, ..self }
    }

    /// The longest wait. A message that asks for more waits this long.
    #[must_use]
    pub fn max(self, max: Duration) -> Self {
        Self { max, ..self }
    }

    /// Lets other exchanges use the thread meanwhile, and so pass this one. The default is false.
    #[must_use]
    pub fn release_thread(self, releases_thread: bool) -> Self {
        Self { releases_thread, ..self }
    }

    /// How many exchanges the route may have in flight beyond its `threads`. The default is 1,000.
    #[must_use]
    pub fn max_waiting(self, max_waiting: usize) -> Self {
        Self { max_waiting, ..self }
    }
}

impl<W: Wait> Step for Delay<W> {
    fn prepare(&mut self, setup: &mut Setup) {
        self.wait.prepare_wait(setup);
        check_count("`max_waiting`", self.max_waiting, setup);
        if self.max.is_zero() {
            setup.fault("`max` must be longer than zero");
        }
        if self.releases_thread {
            setup.bind_to(None, HOLDS_LOCKS);
            setup.note_releasing_delay(self.max_waiting);
        }
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let wait = self.wait.of(exchange)?.min(self.max);
        // `start()` cannot see a transaction that is reached through an `on_exception` with `continued`.
        let releases_thread = self.releases_thread && exchange.open_transaction().is_none();
        match exchange.slot().filter(|_| releases_thread) {
            Some(slot) => Box::pin(slot.sleep_without_thread(wait)).await,
            None => sleep(wait).await,
        }
        Ok(())
    }
}

/// How long a `delay` waits.
pub trait Wait: Send + Sync + 'static {
    fn prepare_wait(&mut self, _setup: &mut Setup) {}

    fn of(&self, exchange: &Exchange) -> Result<Duration, CamelError>;
}

impl Wait for Duration {
    #[inline]
    fn of(&self, _: &Exchange) -> Result<Duration, CamelError> {
        Ok(*self)
    }
}

impl<E: Expression> Wait for E {
    fn prepare_wait(&mut self, setup: &mut Setup) {
        self.prepare(setup);
    }

    fn of(&self, exchange: &Exchange) -> Result<Duration, CamelError> {
        let value = self.value(exchange)?;
        as_duration(&value).ok_or_else(|| {
            let found = if value.is_null() { "missing".into() } else { quoted(&value.displayed()) };
            let text = format!(
                "the wait `{}` is {found}; expected milliseconds, or a duration such as 30s",
                self.shape()
            );
            CamelError::InvalidMessage(text.into())
        })
    }
}

fn as_duration(value: &Value) -> Option<Duration> {
    // A `Duration` from a typed body arrives as serde writes it.
    if let Some(object) = value.as_json().filter(|json| json.as_str().starts_with('{')) {
        return object.deserialize().ok();
    }
    let text = value.displayed();
    let text = text.trim();
    // Rust would also read `inf` and `NaN` as numbers.
    let has_digit = text.contains(|character: char| character.is_ascii_digit());
    match text.parse::<f64>() {
        Ok(millis) if has_digit => {
            Some(Duration::try_from_secs_f64(millis.max(0.0) / 1000.0).unwrap_or(Duration::MAX))
        }
        _ => parse_duration(text),
    }
}

/// What a function may give as the wait: a `Duration`, or whatever any expression may give.
#[diagnostic::on_unimplemented(
    message = "a `delay` cannot wait for `{Self}`",
    label = "expected a `Duration`, a number of milliseconds or text such as `30s`",
    note = "it may be in an `Option` or a `Result`"
)]
pub trait WaitOutput {
    type Value: Output + 'static;

    fn into_wait(self) -> Self::Value;
}

#[diagnostic::do_not_recommend]
impl<T: Output + 'static> WaitOutput for T {
    type Value = T;

    fn into_wait(self) -> T {
        self
    }
}

#[diagnostic::do_not_recommend]
impl WaitOutput for Duration {
    type Value = u64;

    fn into_wait(self) -> u64 {
        self.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)
    }
}

#[diagnostic::do_not_recommend]
impl WaitOutput for Option<Duration> {
    type Value = Option<u64>;

    fn into_wait(self) -> Option<u64> {
        self.map(Duration::into_wait)
    }
}

#[diagnostic::do_not_recommend]
impl<E: Into<BoxError> + 'static> WaitOutput for Result<Duration, E> {
    type Value = Result<u64, E>;

    fn into_wait(self) -> Result<u64, E> {
        self.map(Duration::into_wait)
    }
}

pub fn wait_function<R: WaitOutput, F: Fn(&Exchange) -> R + Send + Sync + 'static>(
    wait: F,
    source_text: &'static str,
) -> impl Expression {
    function(move |exchange: &Exchange| wait(exchange).into_wait(), source_text)
}
