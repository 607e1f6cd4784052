use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::engine::Phase;
use crate::logging::{LogLevel, log};
use crate::setup::Address;
use crate::task::{BoxFuture, contain_panic};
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

    /// Delivers messages to `intake`. `Ok` means that there are no more. After an error or a
    /// panic it is run again, with waits that grow from 100 ms to 10 s.
    ///
    /// When the context stops, the future lives on until every exchange has settled, and is then
    /// dropped.
    fn run(&self, intake: Intake) -> impl Future<Output = Result<(), BoxError>> + Send;

    #[doc(hidden)]
    fn address(&self) -> Address {
        Address::Outside
    }
}

/// [`Source`] as a trait object.
pub(crate) trait AnySource: Send + Sync {
    fn uri(&self) -> String;

    fn redelivers(&self) -> bool;

    fn ack_mode(&self) -> Option<AckMode>;

    fn prepare(&mut self, setup: &mut Setup) -> Result<Address, BoxError>;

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

    fn prepare(&mut self, setup: &mut Setup) -> Result<Address, BoxError> {
        Source::prepare(self, setup).map(|()| self.address())
    }

    fn run(&self, intake: Intake) -> BoxFuture<'_, Result<(), BoxError>> {
        Box::pin(async { Source::run(self, intake).await })
    }
}

/// Keeps a source running until it has no more, or the context stops.
pub(crate) async fn supervise(source: Arc<dyn AnySource>, intake: Intake) {
    const FIRST_WAIT: Duration = Duration::from_millis(100);
    const LONGEST_WAIT: Duration = Duration::from_secs(10);

    let mut wait = FIRST_WAIT;
    loop {
        let began = Instant::now();
        let Err(error) = contain_panic(source.run(intake.clone())).await else { return };
        if !intake.0.activity.is(Phase::Running) {
            return;
        }
        if began.elapsed() > LONGEST_WAIT {
            wait = FIRST_WAIT;
        }
        let uri = source.uri();
        log(
            LogLevel::Error,
            Some(&intake.0.id),
            format_args!("the source `{uri}` failed, and starts again in {wait:?}: {error}"),
        );
        if tokio::time::timeout(wait, intake.stopping()).await.is_ok() {
            return;
        }
        wait = (wait * 2).min(LONGEST_WAIT);
    }
}
