//! One message's trip through a route: the message, its properties and its id.

mod acknowledgement;
mod extras;
mod failure;
mod held_sends;
#[cfg(feature = "postgres")]
mod postgres;
mod reply;
mod snapshot;
mod trace;

pub use acknowledgement::{AckMode, Acknowledgement, HandBack, ReplyTo};
pub(crate) use extras::Extras;
pub(crate) use failure::{
    Attempts, FAILURE_IN_CALL, FAILURE_PREFIX, FAILURE_ROUTE, FAILURE_STEP, FailureState, PolicyId,
};
pub use held_sends::StepAttempt;
pub(crate) use held_sends::StepAttempts;
#[cfg(feature = "testing")]
pub use held_sends::held_sends;
pub use reply::Reply;
pub(crate) use snapshot::Snapshot;
pub(crate) use trace::TraceContext;

use std::borrow::Cow;
use std::fmt;

use crate::settle::{Handled, Ledger, Outcome};
use crate::{CamelError, LeaseOwner, Location, Message, Text, Value};

pub(crate) const DUPLICATE: Text = Text::from_static("CamelDuplicateMessage");

/// They are borrowed while [`DUPLICATE`] is the only one, so that a duplicate allocates nothing.
type Properties = Cow<'static, [(Text, Value)]>;

/// A message on its way through a route, with properties that stay behind when it is sent on.
#[allow(clippy::struct_excessive_bools)]
pub struct Exchange {
    /// The message as the steps so far have left it.
    pub input: Message,
    properties: Properties,
    id: ExchangeId,
    failure: Option<Box<FailureState>>,
    /// Opaque outside `settle`.
    pub(crate) ledger: Ledger,
    extras: Option<Box<Extras>>,
    /// The step that is running, or that ran last.
    pub(crate) location: &'static Location,
    /// How many `direct:` calls deep it is.
    pub(crate) depth: u8,
    pub(crate) stopped: bool,
    /// Whether its source will deliver it again if it is handed back.
    pub(crate) is_redeliverable: bool,
    /// Whether the route may skip the step that would take a checked-in payload back. A ticket that
    /// the exchange sends must then keep its payload.
    pub(crate) may_leave_ticket: bool,
    /// Whether it has settled as handled.
    pub(crate) was_handled: bool,
    /// Whether it is inside a step that may be retried.
    pub(crate) is_retryable: bool,
    /// Whether a retry or a handler may see its body after a failure.
    pub(crate) is_recoverable: bool,
    /// Whether it is a child, and a sibling or a batch of its parent may be running at the same time.
    pub(crate) runs_beside_relatives: bool,
}

// Above 128 bytes, each move of an exchange compiles to a call of `memcpy`.
const _: () = assert!(size_of::<Exchange>() <= 128);

/// Tells an exchange from every other, in any process. It displays as 32 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ExchangeId(pub(crate) LeaseOwner);

impl Exchange {
    /// An exchange outside any route, for testing a processor.
    #[must_use]
    #[inline]
    pub fn new(input: Message) -> Self {
        Self {
            input,
            properties: Cow::Borrowed(&[]),
            id: ExchangeId(LeaseOwner::unique()),
            failure: None,
            ledger: Ledger::default(),
            extras: None,
            location: Location::NOWHERE,
            depth: 0,
            stopped: false,
            is_redeliverable: false,
            may_leave_ticket: false,
            was_handled: false,
            is_retryable: false,
            is_recoverable: false,
            runs_beside_relatives: false,
        }
    }

    /// The exchange's id. A redelivered message gets a new one.
    #[must_use]
    #[inline]
    pub fn id(&self) -> ExchangeId {
        self.id
    }

    /// The error that is being handled, and `None` outside a handler.
    #[must_use]
    pub fn error(&self) -> Option<&CamelError> {
        self.failure.as_ref()?.handling.as_ref()
    }

    /// A property. Unlike those of headers, the names of properties are case-sensitive.
    #[must_use]
    #[inline]
    pub fn property(&self, name: &str) -> Option<&Value> {
        self.properties.iter().find(|(held, _)| held.as_str() == name).map(|(_, value)| value)
    }

    /// Sets a property.
    pub fn set_property(&mut self, name: impl Into<Text>, value: impl Into<Value>) {
        let name = name.into();
        let properties = self.properties.to_mut();
        match properties.iter_mut().find(|(held, _)| *held == name) {
            Some((_, held)) => *held = value.into(),
            None => properties.push((name, value.into())),
        }
    }

    #[inline]
    pub(crate) fn mark_as_duplicate(&mut self) {
        static ONLY_DUPLICATE: [(Text, Value); 1] = [(DUPLICATE, Value::Bool(true))];
        if self.properties.is_empty() {
            self.properties = Cow::Borrowed(&ONLY_DUPLICATE);
        } else {
            self.set_property(DUPLICATE, true);
        }
    }

    /// Removes a property, and returns it.
    #[inline]
    pub fn remove_property(&mut self, name: &str) -> Option<Value> {
        let index = self.properties.iter().position(|(held, _)| held.as_str() == name)?;
        Some(self.properties.to_mut().remove(index).1)
    }

    pub(crate) fn failure(&mut self) -> &mut FailureState {
        self.failure.get_or_insert_default()
    }

    #[inline]
    pub(crate) fn forget_attempts(&mut self) {
        if let Some(failure) = &mut self.failure {
            failure.attempts = Attempts::default();
            failure.raised_in = None;
        }
    }

    #[inline]
    pub(crate) fn is_refused(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.refusal.is_some())
    }

    #[inline]
    pub(crate) fn take_refusal(&mut self) -> Option<CamelError> {
        self.failure.as_mut()?.refusal.take()
    }

    /// Ends the whole exchange as handled. No further step starts, whatever becomes of the error.
    pub(crate) fn end(&mut self, ending: Handled) {
        self.failure().ending = Some(ending);
        self.stopped = true;
    }

    #[inline]
    pub(crate) fn is_handled(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.ending.is_some())
    }

    /// The exchange's outcome, given the error that its steps returned, if any.
    #[inline]
    pub(crate) fn outcome(&mut self, error: Option<&CamelError>) -> Outcome {
        match (self.failure.as_mut().and_then(|failure| failure.ending.take()), error) {
            (Some(handled), _) => {
                self.was_handled = true;
                Outcome::Handled(handled)
            }
            (None, Some(error)) => Outcome::Failed(error.clone()),
            (None, None) => Outcome::Succeeded,
        }
    }

    /// A new exchange with this one's message and properties, and an empty ledger.
    #[inline]
    pub(crate) fn fork(&mut self) -> Self {
        let mut fork =
            Self { properties: self.properties.clone(), ..Self::new(self.input.share()) };
        fork.continue_trace_of(self);
        fork
    }

    /// A part or copy, with a snapshot of this one's properties and private claim checks.
    #[inline]
    pub(crate) fn child(&self, message: Message) -> Self {
        // The spare capacity is for the properties that `split` or `multicast` adds.
        let mut properties = Vec::with_capacity(self.properties.len() + 3);
        properties.extend_from_slice(&self.properties);
        let properties = Cow::Owned(properties);
        let mut child = Self { properties, extras: self.extras.clone(), ..Self::new(message) };
        child.location = self.location;
        child.depth = self.depth;
        child.runs_beside_relatives = self.runs_beside_relatives;
        child.is_redeliverable = self.is_redeliverable;
        if let Some(error) = self.error() {
            child.failure().handling = Some(error.clone());
        }
        child
    }

    /// Goes on with a child's error, and what has been tried for it.
    pub(crate) fn take_over_failure(&mut self, child: &mut Self) {
        self.location = child.location;
        self.failure().raised_in = child.failure().raised_in.take();
        self.failure().attempts = child.failure().attempts;
    }

    /// Called before every step. False once the route has stopped.
    #[inline(always)]
    pub(crate) fn begin_step(
        &mut self,
        location: &'static Location,
    ) -> Result<bool, Box<CamelError>> {
        if self.stopped {
            return Ok(false);
        }
        self.location = location;
        self.check_leases()?;
        Ok(true)
    }

    /// Turns what user code returned into a step's result. `id` is the exchange's id from before
    /// the call, which shows whether the code replaced the whole exchange.
    #[inline]
    pub(crate) fn after_user_code(
        &self,
        id: ExchangeId,
        result: Result<(), CamelError>,
    ) -> Result<(), Box<CamelError>> {
        if self.id == id { Ok(result?) } else { Err(replaced().into()) }
    }
}

/// The error for user code that replaced the whole exchange. The keys and payloads of the old
/// exchange have been rolled back, so the route cannot go on.
#[cold]
fn replaced() -> CamelError {
    CamelError::from_processor(
        "a step replaced the whole exchange; assign to `exchange.input` instead".into(),
    )
}

impl fmt::Debug for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exchange")
            .field("id", &self.id)
            .field("input", &self.input)
            .field("properties", &self.properties)
            .finish_non_exhaustive()
    }
}

impl fmt::Display for ExchangeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for ExchangeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
