use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::endpoint::{DirectRoutes, Watches};
use crate::engine::RunningRoute;
use crate::engine::activity::Phase;
use crate::setup::{Address, Resources, RouteInfo};
use crate::steps::Step;
use crate::steps::sequence::Boxed;
use crate::steps::to::to;
use crate::{CamelError, Exchange, Message, Setup, Sink};

/// Sends messages to one endpoint from ordinary code. Made by
/// [`CamelContext::producer`](crate::CamelContext::producer), and cheap to clone.
#[derive(Clone)]
pub struct Producer(Arc<Target>);

struct Target {
    uri: String,
    route: OnceLock<Arc<RunningRoute>>,
}

impl Producer {
    /// Sends a message. For `direct:` it returns the finished exchange; for a queue, it returns
    /// once the message is accepted.
    ///
    /// Dropping the future fails the exchange, which still settles.
    ///
    /// # Errors
    /// Whatever failed the exchange; [`CamelError::Unavailable`] if the route behind `direct:` is
    /// suspended, or the endpoint's route has been removed; or [`CamelError::NotRunning`].
    #[inline]
    pub fn send(
        &self,
        message: Message,
    ) -> impl Future<Output = Result<Exchange, CamelError>> + Send {
        RunningRoute::call::<false>(&self.0.route, message)
    }

    /// As [`Self::send`], for a body that is a value. The exchange's body may be one too.
    pub(super) async fn send_value(&self, mut message: Message) -> Result<Exchange, CamelError> {
        if !self.0.route.get().is_some_and(|route| route.takes_values) {
            message.body.encode().map_err(|error| *error)?;
        }
        RunningRoute::call::<true>(&self.0.route, message).await
    }
}

impl fmt::Debug for Producer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Producer").field(&self.0.uri).finish()
    }
}

/// A producer that has not been connected yet. It is a route of one step, with no source.
pub(super) struct NewProducer {
    pub(super) handle: Producer,
    steps: Boxed,
    /// False for a sink that only wraps `direct:`, whose own `send` must run.
    is_direct: bool,
}

impl NewProducer {
    pub(super) fn new<S: Sink>(sink: S) -> Self {
        let handle = Producer(Arc::new(Target { uri: sink.uri(), route: OnceLock::new() }));
        Self { handle, steps: Boxed::new(to(sink)), is_direct: S::IS_DIRECT }
    }

    pub(super) fn prepare(
        &mut self,
        resources: &Arc<Resources>,
        faults: &mut Vec<String>,
    ) -> RouteInfo {
        let info =
            RouteInfo { is_producer: true, ..RouteInfo::new(Arc::clone(&resources.activity)) };
        let mut setup = Setup::new(resources, info);
        setup.is_late_producer = !resources.activity.is(Phase::Stopped);
        self.steps.prepare(&mut setup);
        faults.append(&mut setup.faults);
        setup.info
    }

    pub(super) fn connect(self, info: &RouteInfo, resources: &Resources) {
        // A producer for `direct:` calls the target route itself, with no `to` step around it. That
        // route is then the outermost one, which settles the exchange.
        let is_watched = resources.shared::<Watches>().has(&self.handle.0.uri);
        let called = info.sends().find_map(|send| match &send.to {
            Address::Direct(name) if self.is_direct && !is_watched => {
                resources.shared::<DirectRoutes>().slot(name).get().cloned()
            }
            _ => None,
        });
        self.handle.0.route.get_or_init(|| {
            called.unwrap_or_else(|| Arc::new(RunningRoute::new(info, self.steps, None, resources)))
        });
    }
}
