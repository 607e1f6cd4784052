use crate::engine::task::BoxFuture;
use crate::{AckMode, BoxError, Intake, Setup};

/// Where a route's messages come from: a value for `from(..)`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a source",
    label = "expected an endpoint that a route can read from",
    note = "a URI is checked at compile time, so it must be a literal; to keep one in a variable, use `endpoint!(\"seda:orders\")`",
    note = "for a name that is known only at run time, use a builder such as `endpoint::Seda::new(name)`, or a `{{{{placeholder}}}}` in the URI"
)]
pub trait Source: Send + Sync + 'static {
    /// What logs, errors and `stub` call it. Leave out options and secrets.
    fn uri(&self) -> String;

    /// Whether a message that is handed back comes again. Hazards depend on it.
    fn redelivers(&self) -> bool {
        true
    }

    /// For a queue or topic: when its messages are acknowledged. The runtime does as it says.
    fn ack_mode(&self) -> Option<AckMode> {
        None
    }

    /// Resolves what the source names, at `start()`. A stubbed source is not prepared.
    ///
    /// # Errors
    /// An error becomes one of the faults that `start()` reports.
    fn prepare(&mut self, _setup: &mut Setup) -> Result<(), BoxError> {
        Ok(())
    }

    /// `prepare` for a source that is stubbed, as `Sink::prepare_stub`. It declares what the checks of
    /// `start()` need to know, such as the prefetch.
    #[doc(hidden)]
    fn prepare_stub(&mut self, _setup: &mut Setup) -> Result<(), BoxError> {
        Ok(())
    }

    /// Delivers messages to `intake`. `Ok` means that there are no more. After an error or a
    /// panic it is run again, with waits that grow from 100 ms to 10 s.
    ///
    /// When the route stops or is suspended, the future lives on until every exchange has settled, and
    /// is then dropped. It is called anew when the route starts again.
    fn run(&self, intake: Intake) -> impl Future<Output = Result<(), BoxError>> + Send;
}

/// [`Source`] as a trait object.
pub(crate) trait AnySource: Send + Sync {
    fn uri(&self) -> String;

    fn redelivers(&self) -> bool;

    fn ack_mode(&self) -> Option<AckMode>;

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError>;

    fn prepare_stub(&mut self, setup: &mut Setup) -> Result<(), BoxError>;

    fn run(&self, intake: Intake) -> BoxFuture<'_, Result<(), BoxError>>;
}

impl<S: Source> AnySource for S {
    fn uri(&self) -> String {
        Source::uri(self)
    }

    fn redelivers(&self) -> bool {
        Source::redelivers(self)
    }

    fn ack_mode(&self) -> Option<AckMode> {
        Source::ack_mode(self)
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        Source::prepare(self, setup)
    }

    fn prepare_stub(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        Source::prepare_stub(self, setup)
    }

    fn run(&self, intake: Intake) -> BoxFuture<'_, Result<(), BoxError>> {
        Box::pin(async { Source::run(self, intake).await })
    }
}
