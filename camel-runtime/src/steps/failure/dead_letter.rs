use std::sync::Arc;

use super::{is_past_handling, note_caught};
use crate::engine::activity::Activity;
use crate::engine::run_and_settle;
use crate::engine::task::contain_panic;
use crate::exchange::payloads::Savepoint;
use crate::exchange::{FAILURE_IN_CALL, FAILURE_ROUTE, Handled, SendDeadLetter};
use crate::expression::date::now;
use crate::steps::sequence::Boxed;
use crate::steps::to::to;
use crate::steps::{Step, StepResult};
use crate::telemetry::logging::{LogLevel, cut, log};
use crate::telemetry::meter::Count;
use crate::{CamelError, Exchange, Message, Setup, Sink};

/// The header that marks a dead letter.
const FAILURE_ERROR: &str = "CamelFailureError";

impl Exchange {
    #[cfg(any(feature = "__broker", feature = "http"))]
    pub(crate) fn is_dead_letter(&self) -> bool {
        self.error().is_some() && self.input.headers.get(FAILURE_ERROR).is_some()
    }
}

const MAX_NAME: usize = 256;

/// Sends a message that has failed, as it entered the route, to this endpoint.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "a",
/// .dead_letter("log:dead")
/// .fail("no stock")
/// # }
/// ```
pub fn dead_letter(sink: impl Sink) -> DeadLetter {
    DeadLetter { uri: sink.uri(), send: Boxed::new(to(sink)), origin: None }
}

pub struct DeadLetter {
    uri: String,
    send: Boxed,
    origin: Option<Origin>,
}

struct Origin {
    source_uri: String,
    replays: bool,
    activity: Arc<Activity>,
}

impl Origin {
    /// Says where the letter is from. One that has failed on its way back stays its first route's.
    fn sign(&self, mut letter: Message, depth: u8, failed: &mut Exchange) -> Message {
        let is_waiting = !failed.trouble().was_replayed;
        let replayed_into = failed.trouble().replayed_into.take().filter(|_| is_waiting);
        let is_on_its_way = replayed_into.is_some() || (self.replays && is_waiting);
        if is_on_its_way && letter.headers.get(FAILURE_ROUTE).is_some() {
            return letter;
        }
        letter.headers.remove(FAILURE_IN_CALL);
        if depth > 0 && replayed_into.is_none() {
            letter.headers.insert(FAILURE_IN_CALL, true);
        }
        let route_id = replayed_into.as_ref().unwrap_or(&self.activity.meter.route_id);
        letter
            .with_header(FAILURE_ROUTE, cut(route_id, MAX_NAME))
            .with_header("CamelFailureSource", cut(&self.source_uri, MAX_NAME))
    }
}

impl DeadLetter {
    pub(super) fn prepare(&mut self, setup: &mut Setup) {
        setup.info.has_dead_letter = true;
        setup.in_transaction(None, |setup| self.send.prepare(setup));
        self.origin = Some(Origin {
            source_uri: setup.info.source_uri.clone(),
            replays: false,
            activity: setup.activity(),
        });
    }

    pub(super) fn around(self, steps: Boxed, replays: bool) -> Boxed {
        let Self { uri, send, origin: Some(origin) } = self else { return steps };
        let origin = Origin { replays, ..origin };
        Boxed::new(WithDeadLetter { steps, office: Arc::new(Office { uri, send, origin }) })
    }
}

struct WithDeadLetter {
    steps: Boxed,
    office: Arc<Office>,
}

/// An exchange as it entered the route.
struct Entry {
    message: Message,
    payloads: Savepoint,
    depth: u8,
}

struct Office {
    uri: String,
    send: Boxed,
    origin: Origin,
}

impl Step for WithDeadLetter {
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let (message, payloads) = (exchange.input.clone(), exchange.ledger.savepoint());
        let entry = Entry { message, payloads, depth: exchange.depth };
        exchange.forget_remedies();
        let result = match exchange.take_refusal() {
            Some(error) => Err(error.into()),
            None => contain_panic(self.steps.start(exchange)).await,
        };
        exchange.ledger.release(payloads);
        // A caller's transaction may have ended, which is no fault of the message.
        let result = result.map_err(|error| {
            exchange
                .ledger
                .transaction()
                .and_then(|open| open.broken_by(&error))
                .map_or(error, Box::new)
        });
        match &result {
            Err(error) => self.office.take(entry, error, exchange),
            Ok(()) if exchange.ledger.awaits_batches() => {
                let office = Arc::clone(&self.office);
                exchange.trouble().last_resort.get_or_insert_with(|| {
                    Box::new(move |error, exchange| office.take(entry, error, exchange))
                });
            }
            Ok(()) => {}
        }
        result
    }
}

impl Office {
    fn take(self: &Arc<Self>, entry: Entry, error: &CamelError, exchange: &mut Exchange) {
        // An outage would move a whole queue of healthy messages to the dead letters.
        let must_be_kept = error.is_outage() && exchange.is_redeliverable;
        if is_past_handling(error, exchange)
            || must_be_kept
            || !exchange.may_make_letter(entry.depth)
        {
            return;
        }
        exchange.ledger.keep_tickets_of(entry.payloads);
        let letter = self.letter(entry, error, exchange);
        note_caught(error, exchange);
        exchange.end(Handled { dead_letter: Some(letter) });
    }

    fn letter(
        self: &Arc<Self>,
        entry: Entry,
        error: &CamelError,
        failed: &mut Exchange,
    ) -> SendDeadLetter {
        let remedies = failed.trouble().remedies;
        let route_id = &self.origin.activity.meter.route_id;
        let (id, location) = (failed.id(), failed.failure_location(route_id));
        let message = self
            .origin
            .sign(entry.message, entry.depth, failed)
            .with_header("CamelFailureStep", failed.failed_step().name)
            .with_header("CamelFailureLocation", cut(&location, 4 * MAX_NAME))
            .with_header(FAILURE_ERROR, error.summary())
            .with_header(
                "CamelFailureAttempts",
                i32::try_from(remedies.retries + 1).unwrap_or(i32::MAX),
            )
            .with_header("CamelFailureTime", now().ok().map(|now| format!("{now:.3}")));
        let mut letter = Exchange::new(message);
        // So that dead letters that lead back to their own route reach the limit on depth.
        letter.depth = failed.depth.saturating_add(1);
        letter.continue_trace_of(failed);
        letter.trouble().handling = Some(error.clone());

        let (office, error) = (Arc::clone(self), error.clone());
        Box::new(move || {
            Box::pin(async move {
                let Self { uri, send, origin: Origin { activity, .. } } = &*office;
                let sent = run_and_settle(send, activity, &mut letter, None, || {}).await;
                sent.map_err(|cause| CamelError::unsent_dead_letter(uri, &cause, error.clone()))?;
                activity.meter.count(Count::DeadLetters);
                let text = format_args!(
                    "exchange {id} failed in {location}, and went to `{uri}`: {error}"
                );
                log(LogLevel::Warn, Some(&activity.meter.route_id), text);
                Ok(())
            })
        })
    }
}
