use crate::engine::window::{Overlap, SendTurn};
use crate::{BoxError, Exchange, MockEndpoint, Setup, Target};

/// Where a route sends messages: a value for `.to(..)` or a producer.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a sink",
    label = "expected an endpoint that a route can send to",
    note = "a URI is checked at compile time, so it must be a literal; to keep one in a variable, use `endpoint!(\"seda:orders\")`",
    note = "for a name that is known only at run time, use a builder such as `endpoint::Seda::new(name)`, or a `{{{{placeholder}}}}` in the URI"
)]
pub trait Sink: Send + Sync + 'static {
    /// Whether it is `Direct` itself, whose route a producer can run with no step around it.
    #[doc(hidden)]
    const IS_DIRECT: bool = false;

    /// What it promises of sends that overlap in a `window`.
    #[doc(hidden)]
    const OVERLAP: Overlap = Overlap::UserCode;

    /// What logs, errors and `stub` call it. Leave out options and secrets.
    fn uri(&self) -> String;

    /// Resolves what the sink names, at `start()`. A stubbed sink is not prepared.
    /// A sink that wraps another must call that one's `prepare`.
    ///
    /// # Errors
    /// An error becomes one of the faults that `start()` reports.
    fn prepare(&mut self, _setup: &mut Setup) -> Result<(), BoxError> {
        Ok(())
    }

    /// Sends the exchange's message. Succeed only once it is safe on the other side, because the
    /// source may then be acknowledged.
    fn send(&self, exchange: &mut Exchange) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// `prepare` for a sink that is stubbed: it resolves what `send_to_stub` needs, and no connection.
    /// A placeholder that is not set stands for its own name. If this then fails, the stub only records.
    #[doc(hidden)]
    fn prepare_stub(&mut self, _setup: &mut Setup) -> Result<(), BoxError> {
        Ok(())
    }

    /// `send` short of the network: it evaluates the URI, refuses what `send` would refuse, and
    /// gives the rest to `stub`.
    #[doc(hidden)]
    fn send_to_stub(
        &self,
        exchange: &mut Exchange,
        stub: &MockEndpoint,
    ) -> impl Future<Output = Result<(), BoxError>> + Send {
        stub.receive_at(exchange, Target::default())
    }

    /// `send` with no future, for a body that is neither a stream nor a value, and an exchange that
    /// stays in the process. `None` means that nothing has been done, and `send` must be awaited.
    #[doc(hidden)]
    #[inline]
    fn send_without_waiting(&self, _: &mut Exchange) -> Option<Result<(), BoxError>> {
        None
    }

    /// Sends the message behind those that have passed their turn, and returns whether it is safe on
    /// the other side. If not, it is given to `send`, after every earlier message.
    #[doc(hidden)]
    fn send_in_order(&self, _: &Exchange, _: SendTurn<'_>) -> impl Future<Output = bool> + Send {
        std::future::ready(false)
    }
}
