use std::sync::Arc;

use tokio::sync::oneshot;

use super::{is_past_handling, note_caught};
use crate::engine::activity::Activity;
use crate::engine::task::{BoxFuture, contain_panic};
use crate::engine::window::Waiting;
use crate::exchange::{FAILURE_IN_CALL, FAILURE_ROUTE, FAILURE_STEP};
use crate::expression::date::now;
use crate::settle::{self, Handled, Restore, RouteEntry, Scope, run_and_settle};
use crate::setup::Address;
use crate::steps::sequence::Boxed;
use crate::steps::to::to;
use crate::steps::{Step, StepResult};
use crate::telemetry::logging::{LogLevel, cut, log};
use crate::telemetry::meter::Count;
use crate::{CamelError, Exchange, Message, Setup, Sink};

/// The header that marks a dead letter.
const FAILURE_ERROR: &str = "CamelFailureError";

impl Exchange {
    /// Whether its message is being sent as a dead letter.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    #[allow(dead_code, reason = "it is for back ends")]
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
    /// Whether the dead letters go to another route, through `direct:`.
    enters_route: bool,
    activity: Arc<Activity>,
}

impl Origin {
    /// Adds the headers that name the dead letter's route and source. A dead letter that fails
    /// before or in its replay still names its first route, so that it can be replayed again.
    fn add_headers(&self, mut message: Message, depth: u8, failed: &mut Exchange) -> Message {
        let is_waiting = !failed.failure().was_replayed;
        let replayed_into = failed.failure().replayed_into.take().filter(|_| is_waiting);
        let is_awaiting_replay = replayed_into.is_some() || (self.replays && is_waiting);
        if is_awaiting_replay && message.headers.get(FAILURE_ROUTE).is_some() {
            return message;
        }
        message.headers.remove(FAILURE_IN_CALL);
        if depth > 0 && replayed_into.is_none() {
            message.headers.insert(FAILURE_IN_CALL, true);
        }
        let route_id = replayed_into.as_ref().unwrap_or(&self.activity.meter.route_id);
        message
            .with_header(FAILURE_ROUTE, cut(route_id, MAX_NAME))
            .with_header("CamelFailureSource", cut(&self.source_uri, MAX_NAME))
    }
}

impl DeadLetter {
    pub(super) fn prepare(&mut self, setup: &mut Setup) {
        setup.info.has_dead_letter = true;
        let earlier_sends = setup.info.sends().count();
        // A dead letter is an exchange of its own, which has no place in a window.
        setup.with_waiting(Waiting::Forbidden, |setup| {
            setup.in_transaction(None, |setup| self.send.prepare(setup));
        });
        let mut sends = setup.info.sends().skip(earlier_sends);
        self.origin = Some(Origin {
            enters_route: sends.any(|send| matches!(send.to, Address::Direct(_))),
            source_uri: setup.info.source_uri.clone(),
            replays: false,
            activity: setup.activity(),
        });
    }

    pub(super) fn around(self, steps: Boxed, replays: bool) -> Boxed {
        let Self { uri, send, origin: Some(origin) } = self else { return steps };
        let origin = Origin { replays, ..origin };
        Boxed::new(WithDeadLetter {
            steps,
            sender: Arc::new(DeadLetterSender { uri, send, origin }),
        })
    }
}

struct WithDeadLetter {
    steps: Boxed,
    sender: Arc<DeadLetterSender>,
}

struct DeadLetterSender {
    uri: String,
    send: Boxed,
    origin: Origin,
}

impl Step for WithDeadLetter {
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let mut scope = Scope::open(exchange, Restore::Message);
        scope.forget_attempts();
        let result = match scope.take_refusal() {
            Some(error) => Err(error.into()),
            None => contain_panic(self.steps.start(&mut scope)).await,
        };
        let entry = scope.into_route_entry();
        // If the error has broken a caller's transaction, it is reported as an outage, because the
        // message is not at fault.
        let result = result.map_err(|error| {
            let outage = exchange.open_transaction().and_then(|open| open.broken_by(&error));
            outage.map_or(error, Box::new)
        });
        // A batch may fail later, whatever has become of the steps after the aggregator. So may the
        // reply, which is the business of the route that the request entered.
        let may_fail_later = entry.has_joined_batch(exchange)
            || (exchange.reply_for_broker().is_some() && entry.depth == 0);
        if may_fail_later && exchange.failure().on_late_failure.is_none() {
            let sender = Arc::clone(&self.sender);
            let entry = entry.clone();
            exchange.failure().on_late_failure =
                Some(Box::new(move |error, exchange| sender.take(entry, error, exchange)));
        }
        if let Err(error) = &result {
            self.sender.take(entry, error, exchange);
        }
        result
    }
}

impl DeadLetterSender {
    /// Ends the exchange as a dead letter, unless its source should keep the message.
    fn take(self: &Arc<Self>, entry: RouteEntry, error: &CamelError, exchange: &mut Exchange) {
        // The source keeps the message in an outage, which would otherwise turn a whole queue of
        // healthy messages into dead letters.
        let must_be_kept = error.is_outage() && exchange.is_redeliverable;
        if is_past_handling(error, exchange)
            || must_be_kept
            || !exchange.may_make_dead_letter(entry.depth)
        {
            return;
        }
        let dead_letter = self.dead_letter(entry, error, exchange);
        note_caught(error, exchange);
        exchange.input.body.forget_taken_value();
        exchange.end(Handled { dead_letter: Some(dead_letter) });
    }

    fn dead_letter(
        self: &Arc<Self>,
        entry: RouteEntry,
        error: &CamelError,
        failed: &mut Exchange,
    ) -> settle::DeadLetter {
        let attempts = failed.failure().attempts.retries + 1;
        let id = failed.id();
        let location = failed.failure_location(&self.origin.activity.meter.route_id);
        let depth = entry.depth;
        let message = self
            .origin
            .add_headers(entry.into_dead_letter(failed), depth, failed)
            .with_header(FAILURE_STEP, failed.failed_step().name)
            .with_header("CamelFailureLocation", cut(&location, 4 * MAX_NAME))
            .with_header(FAILURE_ERROR, error.summary_with_causes())
            .with_header("CamelFailureAttempts", i32::try_from(attempts).unwrap_or(i32::MAX))
            .with_header("CamelFailureTime", now().ok().map(|now| format!("{now:.3}")));
        let mut exchange = Exchange::new(message);
        // A dead letter counts as a nested call, so that a loop of dead letters back into their own
        // route ends at `MAX_CALL_DEPTH`.
        exchange.depth = failed.depth.saturating_add(1);
        exchange.continue_trace_of(failed);
        exchange.stand_in_for(failed);
        exchange.hold_sends_with(failed);
        exchange.failure().handling = Some(error.clone());

        let sender = Arc::clone(self);
        let error = error.clone();
        let send = move |joins_batch: oneshot::Sender<()>| -> BoxFuture<'static, _> {
            Box::pin(async move {
                let Self { uri, send, origin: Origin { activity, .. } } = &*sender;
                let on_wait = || _ = joins_batch.send(());
                let sent = run_and_settle(send, activity, &mut exchange, None, on_wait).await;
                sent.map_err(|cause| CamelError::unsent_dead_letter(uri, &cause, error.clone()))?;
                activity.meter.count(Count::DeadLetters);
                let error = error.with_causes();
                let text = format_args!(
                    "exchange {id} failed in {location}, and went to `{uri}`: {error}"
                );
                log(LogLevel::Warn, Some(&activity.meter.route_id), text);
                Ok(())
            })
        };
        settle::DeadLetter { send: Box::new(send), enters_route: self.origin.enters_route }
    }
}
