use crate::endpoint::{Stubs, Watches};
use crate::engine::window::{Overlap, SendPlan, Shared};
use crate::setup::{Address, Destination, Fact, Note, SendFact};
use crate::steps::{Step, StepResult};
use crate::telemetry::logging::{LogLevel, log};
use crate::typed::handover::Lent;
use crate::{Body, BoxError, CamelError, Exchange, MockEndpoint, Setup, Sink, Target};

/// Sends the message to an endpoint, and goes on once it is accepted.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "a",
/// .to("log:accepted")
/// # }
/// ```
pub fn to<S: Sink>(sink: S) -> To<S> {
    let passing = Passing::Encoded;
    To {
        uri: sink.uri(),
        sink,
        in_test: None,
        leaves_process: false,
        delivers: true,
        passing,
        in_window: None,
    }
}

/// What becomes of a typed body.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    /// The sink may replace the body, so the typed stretch ends.
    Encoded,
    /// The sink sees it encoded, and the route goes on with the value.
    Lent,
    /// The sink is a route that takes the value itself.
    Value,
}

pub struct To<S> {
    sink: S,
    uri: String,
    in_test: Option<Box<InTest>>,
    leaves_process: bool,
    /// False for a log line or a call, after which the message has still gone nowhere.
    delivers: bool,
    passing: Passing,
    in_window: Option<SendPlan>,
}

/// What a test has put in the sink's place, or beside it.
struct InTest {
    stub: Option<MockEndpoint>,
    /// The stub cannot evaluate the URI, for want of a property.
    only_records: bool,
    watch: Option<MockEndpoint>,
}

impl<S> To<S> {
    #[must_use]
    pub fn passing(self, passing: Passing) -> Self {
        Self { passing, ..self }
    }

    pub(super) fn sink_mut(&mut self) -> &mut S {
        &mut self.sink
    }
}

impl<S: Sink> To<S> {
    fn is_stubbed(&self) -> bool {
        self.in_test.as_ref().is_some_and(|test| test.stub.is_some())
    }

    #[inline]
    fn overlapping_plan(&self) -> Option<SendPlan> {
        self.in_window.filter(|_| S::OVERLAP != Overlap::UserCode)
    }

    async fn send_in_test(&self, test: &InTest, exchange: &mut Exchange) -> Result<(), BoxError> {
        // The copy is made first, since a sink may replace the message with its reply.
        let watched = match &test.watch {
            Some(watch) => Some((watch, watch.admit(exchange).await?)),
            None => None,
        };
        match (&test.stub, self.overlapping_plan()) {
            (Some(stub), _) if test.only_records => stub.receive(exchange).await?,
            (Some(stub), _) => self.sink.send_to_stub(exchange, stub).await?,
            (None, Some(plan)) => Box::pin(plan.send(&self.sink, exchange)).await?,
            (None, None) => self.sink.send(exchange).await?,
        }
        let Some((watch, message)) = watched else { return Ok(()) };
        watch.record(message, Target::default());
        watch.reply(exchange)
    }
}

impl<S: Sink> Step for To<S> {
    const RUNS_USER_CODE: bool = true;
    const HAS_STAGES: bool = true;

    fn prepare(&mut self, setup: &mut Setup) {
        let stub = setup.resources.shared::<Stubs>().as_sink(&self.uri);
        let watch = setup.resources.shared::<Watches>().attach(&self.uri);
        let mut only_records = false;
        let faults = setup.faults.len();
        let destinations = setup.prepare_endpoint(|setup| match stub {
            Some(_) => {
                setup.leads_to(self.uri.clone(), Address::Inside);
                only_records = !setup.prepare_stub(|setup| self.sink.prepare_stub(setup));
                Ok(())
            }
            None => self.sink.prepare(setup),
        });
        if only_records && setup.faults.len() == faults {
            let uri = &self.uri;
            let text = format_args!(
                "the stub of `{uri}` only records, and checks no message, since a property that the endpoint needs is not set"
            );
            log(LogLevel::Warn, Some(setup.route_id()), text);
        }
        self.in_window = stub.is_none().then(|| SendPlan::new(S::OVERLAP, setup)).flatten();
        let is_in_test = stub.is_some() || watch.is_some();
        self.in_test = is_in_test.then(|| Box::new(InTest { stub, only_records, watch }));
        if !self.uri.starts_with("log:") {
            setup.uses(Shared::Destination(self.uri.clone()));
        }
        let Some(mut destinations) = destinations else { return };
        // A sink counts as leading outside unless it has declared a destination under its own URI.
        // That includes a renamed wrapper of a built-in sink, which may also send elsewhere.
        self.leaves_process = destinations.iter().all(|destination| destination.uri != self.uri);
        self.delivers = !self.uri.starts_with("log:") && !self.uri.starts_with("direct:");
        if self.leaves_process {
            destinations.push(Destination { uri: self.uri.clone(), ..Destination::default() });
        }
        setup.describe(Note::Send(destinations.iter().map(|it| it.address.clone()).collect()));
        for Destination { uri, address, in_cycle } in destinations {
            match address {
                Address::Direct(_) | Address::Route(_) | Address::AnyRoute => {
                    setup.uses(Shared::Route(address.clone()));
                }
                // A wrapper of a queue may have a URI of its own.
                Address::Seda(_) if uri != self.uri => setup.uses(Shared::Destination(uri.clone())),
                _ => {}
            }
            setup.note(Fact::Send(SendFact {
                position: setup.position,
                uri,
                to: address,
                is_repeated: setup.is_repeated,
                in_cycle,
            }));
        }
    }

    #[inline]
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let id = exchange.id();
        exchange.note_sent();
        if self.delivers {
            exchange.note_send_in_replay();
        }
        if self.leaves_process && exchange.trace().is_some() {
            exchange.put_trace_in_headers();
        }
        let (mut exchange, encoded) = if self.passing == Passing::Value && !self.is_stubbed() {
            (Lent::as_it_is(exchange), Ok(()))
        } else {
            Lent::of(exchange)
        };
        encoded?;
        let sent = match &self.in_test {
            None if let Some(plan) = self.overlapping_plan() => {
                Box::pin(plan.send(&self.sink, &mut exchange)).await
            }
            None => self.sink.send(&mut exchange).await,
            Some(test) => Box::pin(self.send_in_test(test, &mut exchange)).await,
        };
        let sent = sent.map_err(|error| CamelError::from_endpoint(&self.uri, error));
        if sent.is_ok() && self.passing != Passing::Lent {
            exchange.end_stretch();
        }
        // A called route may have left a value of its own, also if it has failed.
        let encoded =
            if self.passing == Passing::Value { Ok(()) } else { exchange.input.body.encode() };
        exchange.after_user_code(id, sent).and(encoded)
    }

    #[inline]
    fn try_now(&self, exchange: &mut Exchange) -> Option<StepResult> {
        let is_plain = self.in_test.is_none() && self.in_window.is_none() && !self.leaves_process;
        if !is_plain || matches!(exchange.input.body, Body::Typed(_) | Body::Stream(_)) {
            return None;
        }
        let sent = self.sink.send_without_waiting(exchange)?;
        exchange.note_sent();
        if self.delivers {
            exchange.note_send_in_replay();
        }
        Some(sent.map_err(|error| CamelError::from_endpoint(&self.uri, error).into()))
    }
}
