use crate::settle::{Restore, Scope};
use crate::steps::to::to;
use crate::steps::{Step, StepResult};
use crate::{BoxError, CamelError, Exchange, Message, Setup, Sink};

type Merge = dyn Fn(&mut Message, Message) -> Result<(), BoxError> + Send + Sync;

/// Sends a copy of the message to an endpoint, and merges what comes back into the original.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "a",
/// .enrich("log:prices", combine = |order, reply| {
///     order.headers.insert("price", reply.body.to_text()?);
///     Ok(())
/// })
/// # }
/// ```
pub fn enrich(sink: impl Sink) -> Enrich<impl Step> {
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
        let mut scope = Scope::open(exchange, Restore::Message);
        let sent = self.send.run(&mut scope).await;
        // A `stop()` in the called route ends only the look-up.
        scope.stopped = scope.is_handled();
        sent?;
        let reply = scope.keep_and_swap_message();
        match &self.merge {
            Some(merge) => merge(&mut exchange.input, reply).map_err(CamelError::from_processor)?,
            None => exchange.input = reply,
        }
        Ok(())
    }
}
