//! The class of an error, which decides whether it is retried, handed back or made a dead letter.

use std::cell::Cell;
use std::error::Error;
use std::fmt;
use std::io;
use std::time::Duration;

use super::{BoxError, CamelError};

/// What an error says about the message that met it.
///
/// An error takes the first class that is stated along its chain of sources. If none is, it is a
/// [`FailedAttempt`](Self::FailedAttempt). State the class of an error of your own with
/// [`of`](Self::of).
///
/// ```
/// use std::{io, time::Duration};
/// use camel_runtime::{CamelError, ErrorClass};
///
/// let busy = ErrorClass::Outage.of(io::Error::other("busy")).retry_after(Duration::from_secs(5));
/// let error = CamelError::from(busy);
/// assert_eq!(error.class(), ErrorClass::Outage);
/// assert_eq!(error.retry_after(), Some(Duration::from_secs(5)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorClass {
    /// Something that the route needs is out of reach, so any message would fail. The step is
    /// retried. The message is then handed back with no attempt counted, and is not made a
    /// dead letter while its source can keep it.
    Outage,
    /// The message itself is at fault, so it would fail again. The step is not retried.
    MessageFault,
    /// This attempt failed, and another may succeed. The step is retried, and the message is then
    /// made a dead letter.
    FailedAttempt,
}

impl ErrorClass {
    /// Gives `error` this class. Handlers still select it by its own type.
    pub fn of(self, error: impl Into<BoxError>) -> ClassifiedError {
        ClassifiedError { traits: Traits::of_class(self), error: error.into() }
    }
}

/// An error with a stated class. Made by [`ErrorClass::of`]; it displays as the error in it.
pub struct ClassifiedError {
    traits: Traits,
    error: BoxError,
}

impl ClassifiedError {
    /// Asks `redelivery` to wait at least this long. If that is more than its `max_delay`, the
    /// step is not retried.
    #[must_use]
    pub fn retry_after(mut self, wait: Duration) -> Self {
        self.traits.retry_after = Some(wait);
        self
    }

    /// States that the call which failed changed nothing, as when a store refuses it. A `Push`,
    /// `Pop` or `GetAndRemove` is retried only if that is known.
    #[must_use]
    pub fn without_effect(mut self) -> Self {
        self.traits.had_no_effect = true;
        self
    }
}

impl fmt::Display for ClassifiedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl fmt::Debug for ClassifiedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.error, f)
    }
}

impl Error for ClassifiedError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.traits.announce();
        Some(&*self.error)
    }
}

impl From<ClassifiedError> for CamelError {
    fn from(error: ClassifiedError) -> Self {
        Self::from_processor(error.into())
    }
}

/// What one error in a chain states about itself.
#[derive(Clone, Copy, Default)]
pub(super) struct Traits {
    pub(super) class: Option<ErrorClass>,
    pub(super) retry_after: Option<Duration>,
    pub(super) is_interruption: bool,
    pub(super) had_no_effect: bool,
}

thread_local!(static ANNOUNCED: Cell<Option<Traits>> = const { Cell::new(None) });

impl Traits {
    pub(super) fn of_class(class: ErrorClass) -> Self {
        Self { class: Some(class), ..Self::default() }
    }

    /// Passes these traits to [`Self::stated_by`] through a thread-local. Each error type of this
    /// crate calls it from its `source()`.
    ///
    /// A downcast cannot find an error behind `anyhow::Error` or `#[error(transparent)]`, because
    /// those wrappers leave it out of the chain. They do forward `source()` to it, so that call is
    /// the only way to reach it until `Error::provide` is stable.
    pub(super) fn announce(self) {
        ANNOUNCED.set(Some(self));
    }

    /// Adds what an error further down the chain states. Where they differ, the outer error wins.
    fn or(self, inner: Self) -> Self {
        Self {
            class: self.class.or(inner.class),
            retry_after: self.retry_after.or(inner.retry_after),
            is_interruption: self.class.map_or(inner.is_interruption, |_| self.is_interruption),
            had_no_effect: self.had_no_effect || inner.had_no_effect,
        }
    }

    fn stated_by(error: &(dyn Error + 'static)) -> Self {
        if let Some(error) = error.downcast_ref::<io::Error>() {
            let had_no_effect = error.kind() == io::ErrorKind::ConnectionRefused;
            return Self { had_no_effect, ..Self::default() };
        }
        ANNOUNCED.set(None);
        _ = error.source();
        ANNOUNCED.take().unwrap_or_default()
    }
}

impl CamelError {
    /// The error's class: the first that is stated along its chain of sources.
    #[must_use]
    pub fn class(&self) -> ErrorClass {
        self.traits().class.unwrap_or(ErrorClass::FailedAttempt)
    }

    /// How long whoever failed has asked us to wait, as with the HTTP header `Retry-After`.
    #[must_use]
    pub fn retry_after(&self) -> Option<Duration> {
        self.traits().retry_after
    }

    /// Whether its class is [`ErrorClass::Outage`].
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn is_outage(&self) -> bool {
        self.class() == ErrorClass::Outage
    }

    /// Whether its class is not [`ErrorClass::MessageFault`].
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn is_worth_retrying(&self) -> bool {
        self.class() != ErrorClass::MessageFault
    }

    /// Whether the exchange must end at once, with no handler run: after a shutdown, a lost lease,
    /// or a key that another exchange still holds. Each of these is an outage.
    pub(crate) fn is_interruption(&self) -> bool {
        self.traits().is_interruption
    }

    /// Whether the repository call that failed with it is known to have changed nothing.
    pub(crate) fn had_no_effect(&self) -> bool {
        self.traits().had_no_effect
    }

    fn traits(&self) -> Traits {
        self.chain().map(Traits::stated_by).fold(Traits::default(), Traits::or)
    }

    /// What this variant states, whatever its sources do.
    pub(super) fn own_traits(&self) -> Traits {
        let outage = Traits::of_class(ErrorClass::Outage);
        let message_fault = Traits::of_class(ErrorClass::MessageFault);
        match self {
            Self::Repository(_) | Self::Unavailable(_) => outage,
            Self::RepositoryFull(_) => Traits { had_no_effect: true, ..outage },
            Self::KeyInFlight(_) | Self::LeaseLost(_) | Self::Cancelled | Self::NotRunning => {
                Traits { is_interruption: true, ..outage }
            }
            Self::InvalidMessage(_) | Self::RouteError(_) | Self::LimitExceeded(_) => {
                Traits { had_no_effect: true, ..message_fault }
            }
            Self::Configuration(_) => message_fault,
            Self::Failed(_) | Self::Panicked(_) | Self::TimedOut(_) | Self::StopTimedOut { .. } => {
                Traits::of_class(ErrorClass::FailedAttempt)
            }
            Self::Endpoint(_) | Self::Processor(_) | Self::Lifecycle(_) => Traits::default(),
        }
    }
}
