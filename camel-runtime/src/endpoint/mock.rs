use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::expectations::{Expectations, HeaderValues};
use super::{Sink, resolve_name};
use crate::engine::activity::Workload;
use crate::repository::StubTransaction;
use crate::setup::{Address, Resolved, Resources};
use crate::{
    Body, BoxError, CamelError, ErrorClass, Exchange, Headers, Message, NamedRegistry, Setting,
    Setup, StubQueue, Target, Value,
};

/// `mock:name`: records what it is sent, for `CamelContext::mock` to check.
#[derive(Clone, Debug)]
pub struct Mock {
    name: Setting<String>,
    endpoint: Resolved<MockEndpoint>,
}

impl Mock {
    /// The endpoint `mock:name`.
    pub fn new(name: impl Into<Setting<String>>) -> Self {
        Self { name: name.into(), endpoint: Resolved::pending() }
    }
}

#[diagnostic::do_not_recommend]
impl Sink for Mock {
    fn uri(&self) -> String {
        format!("mock:{}", self.name)
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        setup.leads_to(self.uri(), Address::Inside);
        self.endpoint
            .set(Some(MockEndpoint::named(&resolve_name(&self.name, setup)?, &setup.resources)));
        Ok(())
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        self.endpoint.get()?.receive(exchange).await
    }
}

/// What a `mock:` endpoint, or a stubbed or watched sink, has received, and what a test expects of it.
///
/// It keeps every message, so it is for tests only. Clones share their state.
#[derive(Clone)]
pub struct MockEndpoint(Arc<Shared>);

struct Shared {
    uri: String,
    workload: Arc<Workload>,
    state: Mutex<State>,
    arrived: Notify,
    queue: watch::Sender<Option<StubQueue>>,
}

type Reply = Arc<dyn Fn(&mut Exchange) -> Result<(), BoxError> + Send + Sync>;

#[derive(Default)]
struct State {
    received: Vec<Message>,
    /// One for each message in `received`.
    targets: Vec<Target>,
    expected: Expectations,
    timeout: Option<Duration>,
    failures: Option<(usize, Option<ErrorClass>, String)>,
    reply: Option<Reply>,
}

#[derive(Default)]
struct Mocks(NamedRegistry<Shared>);

impl MockEndpoint {
    const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

    pub(crate) fn named(name: &str, resources: &Resources) -> Self {
        let make = || Self::new(format!("mock:{name}"), resources).0;
        Self(resources.shared::<Mocks>().0.get_or_register(name, make))
    }

    pub(super) fn new(uri: String, resources: &Resources) -> Self {
        Self(Arc::new(Shared {
            uri,
            workload: Arc::clone(&resources.activity.workload),
            state: Mutex::default(),
            arrived: Notify::new(),
            queue: watch::Sender::default(),
        }))
    }

    /// Expects exactly `count` messages.
    pub fn expected_message_count(&self, count: usize) {
        self.0.state.lock().expected.count = Some(count);
    }

    /// Expects exactly these bodies, in this order. Bodies are compared by their bytes, and as
    /// JSON if either is JSON.
    pub fn expected_bodies_received(&self, bodies: impl IntoIterator<Item = impl Into<Body>>) {
        let bodies = bodies.into_iter().map(Into::into).collect();
        self.0.state.lock().expected.bodies = Some(bodies);
    }

    /// Expects that every message has this header with this value and, unless a count is expected
    /// too, that there is at least one. Values are compared as text, and [`Value::Null`] stands for none.
    pub fn expected_header_received(&self, name: &str, value: impl Into<Value>) {
        self.0.state.lock().expected.expect_header(name, HeaderValues::Always(value.into()));
    }

    /// Expects one message for each of these values of the header, in this order.
    pub fn expected_header_values_received(
        &self,
        name: &str,
        values: impl IntoIterator<Item = impl Into<Value>>,
    ) {
        let values = HeaderValues::InOrder(values.into_iter().map(Into::into).collect());
        self.0.state.lock().expected.expect_header(name, values);
    }

    /// How long [`assert_is_satisfied`](Self::assert_is_satisfied) waits. The default is 10 seconds.
    pub fn set_timeout(&self, timeout: Duration) {
        self.0.state.lock().timeout = Some(timeout);
    }

    /// Refuses the next `count` messages with this error. They do not count as received.
    pub fn fail_next(&self, count: usize, error: impl Into<String>) {
        self.0.state.lock().failures = Some((count, None, error.into()));
    }

    /// As [`fail_next`](Self::fail_next), with an error of this class. An endpoint whose server is
    /// away fails with [`ErrorClass::Outage`].
    pub fn fail_next_as(&self, count: usize, class: ErrorClass, error: impl Into<String>) {
        self.0.state.lock().failures = Some((count, Some(class), error.into()));
    }

    /// Runs `reply` on each exchange, after recording it. It may change the message, or fail.
    pub fn reply_with(
        &self,
        reply: impl Fn(&mut Exchange) -> Result<(), BoxError> + Send + Sync + 'static,
    ) {
        self.0.state.lock().reply = Some(Arc::new(reply));
    }

    pub(crate) fn has_reply(&self) -> bool {
        self.0.state.lock().reply.is_some()
    }

    /// The replies that routes send to `address`, if they read from a queue behind this stub.
    pub(crate) fn replies_to(&self, address: &str) -> Option<super::stub_request::Replies> {
        self.0.queue.borrow().as_ref()?.replies_to(address)
    }

    /// The messages so far, in the order of their arrival.
    #[must_use]
    pub fn received(&self) -> Vec<Message> {
        self.0.state.lock().received.clone()
    }

    /// For a stub: where each message so far would have gone.
    #[must_use]
    pub fn targets(&self) -> Vec<Target> {
        self.0.state.lock().targets.clone()
    }

    /// The bodies so far, each read as `body_as` reads it.
    ///
    /// # Errors
    /// [`CamelError::InvalidMessage`] if one does not fit `T`.
    pub fn received_as<T: serde::de::DeserializeOwned>(&self) -> Result<Vec<T>, CamelError> {
        self.received().iter().map(|message| crate::typed::decode::read(&message.body)).collect()
    }

    /// Waits for the expected messages, and then until the context has nothing queued or in
    /// flight, so that a late duplicate is seen too.
    ///
    /// # Panics
    /// If the expectations are not met, or the context is still busy at the timeout.
    pub async fn assert_is_satisfied(&self) {
        let timeout = self.0.state.lock().timeout.unwrap_or(Self::DEFAULT_TIMEOUT);
        let timed_out =
            tokio::time::timeout(timeout, self.until_received_and_idle()).await.is_err();
        let state = self.0.state.lock();
        let uri = &self.0.uri;
        let busy = if timed_out { self.0.workload.in_flight() } else { 0 };
        let report = state.expected.report(&state.received);
        assert!(
            busy == 0,
            "{uri}: {busy} exchanges are still queued or in flight after {timeout:?}\n{report}"
        );
        assert!(state.expected.are_met(&state.received), "{uri} is not satisfied\n{report}");
    }

    async fn until_received_and_idle(&self) {
        loop {
            let arrived = self.0.arrived.notified();
            let has_enough = {
                let state = self.0.state.lock();
                state.expected.has_enough(&state.received)
            };
            if has_enough {
                return self.0.workload.until(|| self.0.workload.in_flight() == 0).await;
            }
            arrived.await;
        }
    }

    pub(crate) async fn receive(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        self.receive_at(exchange, Target::default()).await
    }

    /// Records the message as sent to `target`, and replies, unless the test has asked for a failure.
    ///
    /// Unstable: part of the kit for back ends.
    ///
    /// # Errors
    /// The test's failure, or that of its reply.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) async fn receive_at(
        &self,
        exchange: &mut Exchange,
        target: Target,
    ) -> Result<(), BoxError> {
        self.receive_with(exchange, target, None).await
    }

    /// As [`Self::receive_at`]. If the sink sends other `headers` than the message has, those are recorded.
    ///
    /// Unstable: part of the kit for back ends.
    ///
    /// # Errors
    /// The test's failure, or that of its reply.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) async fn receive_with(
        &self,
        exchange: &mut Exchange,
        target: Target,
        headers: Option<Headers>,
    ) -> Result<(), BoxError> {
        self.receive_in(None, exchange, target, headers).await
    }

    /// As [`Self::receive_with`]. In a `transaction`, the message is recorded only when that commits.
    ///
    /// Unstable: part of the kit for back ends.
    ///
    /// # Errors
    /// The test's failure, or that of its reply.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) async fn receive_in(
        &self,
        transaction: Option<&StubTransaction>,
        exchange: &mut Exchange,
        target: Target,
        headers: Option<Headers>,
    ) -> Result<(), BoxError> {
        let mut message = self.admit(exchange).await?;
        if let Some(headers) = headers {
            message.headers = headers;
        }
        let mock = self.clone();
        match transaction {
            Some(transaction) => transaction.on_commit(move || mock.record(message, target)),
            None => mock.record(message, target),
        }
        self.reply(exchange)
    }

    /// As [`Self::receive_at`], for a sink that stores only the body. The test still sees the headers, but
    /// the stub's queue does not get them.
    ///
    /// Unstable: part of the kit for back ends.
    ///
    /// # Errors
    /// The test's failure, or that of its reply.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    #[allow(dead_code, reason = "it is for endpoints behind features")]
    pub(crate) async fn receive_body(
        &self,
        exchange: &mut Exchange,
        target: Target,
    ) -> Result<(), BoxError> {
        let message = self.admit(exchange).await?;
        self.record_as(&Message::new(message.body.clone()), message, target);
        self.reply(exchange)
    }

    /// The message to record, unless the test has asked for a failure.
    pub(crate) async fn admit(&self, exchange: &Exchange) -> Result<Message, BoxError> {
        // A stream is read now, because its file or connection may be gone when the test looks at
        // the message. A stream that is too large to load is recorded as it is.
        match exchange.input.body.load().await {
            Err(CamelError::LimitExceeded(_)) => {}
            loaded => loaded?,
        }
        if let Some((left @ 1.., class, error)) = &mut self.0.state.lock().failures {
            *left -= 1;
            let error = error.clone();
            return Err(match class {
                Some(class) => class.of(error).into(),
                None => error.into(),
            });
        }
        let mut message = exchange.input.clone();
        message.body.encode()?;
        Ok(message)
    }

    pub(crate) fn record(&self, message: Message, target: Target) {
        self.record_as(&message.clone(), message, target);
    }

    fn record_as(&self, queued: &Message, message: Message, target: Target) {
        let mut state = self.0.state.lock();
        if let Some(queue) = &*self.0.queue.borrow() {
            queue.add(queued.clone(), target.key.clone());
        }
        state.received.push(message);
        state.targets.push(target);
        drop(state);
        self.0.arrived.notify_waiters();
    }

    pub(crate) fn reply(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let reply = self.0.state.lock().reply.clone();
        reply.map_or(Ok(()), |reply| reply(exchange))
    }

    /// The queue that a stub is connected to.
    pub(super) fn queue(&self) -> &watch::Sender<Option<StubQueue>> {
        &self.0.queue
    }
}

impl fmt::Debug for MockEndpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MockEndpoint").field(&self.0.uri).finish()
    }
}
