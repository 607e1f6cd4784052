use crate::settle::{Restore, Scope};
use crate::steps::to::{To, to};
use crate::steps::{Step, StepResult};
use crate::typed::decode::Decode;
use crate::typed::transform::Transform;
use crate::typed::{BodyValue, Witness};
use crate::{BoxError, CamelError, Exchange, Message, Setup, Sink};

pub(super) type Merge = dyn Fn(&mut Message, Message) -> Result<(), BoxError> + Send + Sync;

/// Sends a copy of the message to an endpoint, and merges what comes back into the original.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "a",
/// .enrich("mock:prices", combine = |order, reply| {
///     order.headers.insert("price", reply.body.to_text()?);
///     Ok(())
/// })
/// # }
/// ```
pub fn enrich<S: Sink>(sink: S) -> Enrich<To<S>> {
    Enrich { send: to(sink), merge: None }
}

pub struct Enrich<S> {
    send: S,
    merge: Option<Box<Merge>>,
}

impl<S> Enrich<S> {
    /// Gets the original and the reply. By default the reply takes the original's place.
    #[must_use]
    pub fn combine(
        self,
        merge: impl Fn(&mut Message, Message) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self { merge: Some(Box::new(merge)), ..self }
    }
}

impl<S: Step> Step for Enrich<S> {
    const RUNS_USER_CODE: bool = true;

    fn prepare(&mut self, setup: &mut Setup) {
        self.send.prepare(setup);
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        exchange.input.body.encode()?;
        let reply = look_up(&self.send, exchange).await?;
        match &self.merge {
            Some(merge) => merge(&mut exchange.input, reply).map_err(CamelError::from_processor)?,
            None => exchange.input = reply,
        }
        Ok(())
    }
}

/// Sends the message, and returns the reply. The exchange has its own message again.
async fn look_up(send: &impl Step, exchange: &mut Exchange) -> Result<Message, Box<CamelError>> {
    let mut scope = Scope::open(exchange, Restore::Message);
    let result = send.run(&mut scope).await;
    // A `stop()` in the called route ends only the look-up.
    scope.stopped = scope.is_handled();
    result?;
    Ok(scope.keep_and_swap_message())
}

/// Sends a copy of the message to an endpoint, and decodes what comes back as `reply`. The result of
/// `combine`, which takes the body and the reply, becomes the body. The headers stay as they were.
pub fn enrich_typed<S, T, R, U, F>(
    send: S,
    types: (Witness<(T, R)>, Witness<U>),
    combine: F,
) -> EnrichTyped<S, T, R, U, F> {
    EnrichTyped { send, combine, _types: types }
}

/// The type of what the endpoint answers.
#[must_use]
pub fn reply<R>(reply: Witness<R>) -> Witness<R> {
    reply
}

/// A function from the body and the reply to the new body. It may be async, and may return a
/// `Result`.
pub fn combine<F>(function: F) -> F {
    function
}

pub struct EnrichTyped<S, T, R, U, F> {
    send: S,
    combine: F,
    _types: (Witness<(T, R)>, Witness<U>),
}

impl<S: Step, T, R, U, F> Step for EnrichTyped<S, T, R, U, F>
where
    T: BodyValue + Clone,
    R: Decode + Clone,
    U: BodyValue,
    F: Transform<(T, R), Output = U>,
{
    const RUNS_USER_CODE: bool = true;

    fn prepare(&mut self, setup: &mut Setup) {
        self.send.prepare(setup);
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let mut reply = look_up(&self.send, exchange).await?.body;
        reply.load().await?;
        R::decode(&mut reply).map_err(|error| match *error {
            CamelError::InvalidMessage(problem) => {
                CamelError::InvalidMessage(format!("in the reply: {problem}").into())
            }
            other => other,
        })?;
        let answer: R = reply.take_value(false)?;
        let value: T = exchange.input.body.take_value(exchange.is_recoverable)?;
        let combined = self.combine.apply((value, answer)).await;
        let combined = combined.map_err(CamelError::from_processor)?;
        exchange.input.body.put_value(combined, reply.known_size());
        Ok(())
    }
}
