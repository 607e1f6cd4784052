use std::sync::Arc;

use crate::endpoint::Stubs;
use crate::setup::{Address, Fact, SendFact};
use crate::steps::{Step, StepResult};
use crate::{CamelError, Exchange, Setup};
use crate::{MockEndpoint, Sink};

/// Sends the message to an endpoint, and goes on once it is accepted.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "a",
/// .to("log:accepted")
/// # }
/// ```
pub fn to(sink: impl Sink) -> impl Step {
    To { uri: sink.uri(), sink, stub: None, leaves_process: false }
}

struct To<S> {
    sink: S,
    uri: String,
    stub: Option<MockEndpoint>,
    leaves_process: bool,
}

impl<S: Sink> Step for To<S> {
    const RUNS_USER_CODE: bool = true;

    fn prepare(&mut self, setup: &mut Setup) {
        let in_cycle = Arc::default();
        self.stub = setup.resources.shared::<Stubs>().as_sink(&self.uri);
        let mut to = Address::Inside;
        if self.stub.is_none() {
            let prepared = self.sink.prepare(setup);
            if setup.check(prepared).is_none() {
                return;
            }
            self.sink.watch_cycle(&in_cycle);
            to = self.sink.address();
        }
        self.leaves_process = to == Address::Outside;
        setup.note(Fact::Send(SendFact {
            position: setup.position,
            uri: self.uri.clone(),
            to,
            followed: setup.followed,
            is_repeated: setup.is_repeated,
            in_cycle,
        }));
    }

    #[inline]
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let id = exchange.id();
        if exchange.may_not_return {
            exchange.ledger.note_sent(&exchange.input);
        }
        if self.leaves_process && exchange.trace().is_some() {
            exchange.put_trace_in_headers();
        }
        let sent = match &self.stub {
            None => self.sink.send(exchange).await,
            Some(stub) => Box::pin(stub.receive(exchange)).await,
        };
        exchange
            .after_user_code(id, sent.map_err(|error| CamelError::from_endpoint(&self.uri, error)))
    }
}
