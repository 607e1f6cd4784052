use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::Sink;
use crate::engine::RunningRoute;
use crate::exchange::DUPLICATE;
use crate::exchange::{FAILURE_IN_CALL, FAILURE_PREFIX, FAILURE_ROUTE, FAILURE_STEP};
use crate::setup::{Address, Resolved};
use crate::telemetry::logging::{LogLevel, log, quoted};
use crate::{BoxError, CamelError, Exchange, Message, Setup, Text, Value};

const REPLAYED: Text = Text::from_static("CamelReplayed");

/// How long a replay waits for a thread of the target route. The wait needs a limit, because the
/// replaying exchange may itself hold that thread.
const MAX_WAIT: Duration = Duration::from_secs(30);
/// For this long after a route is removed, a replay into it is an outage and not a fault in the
/// message, because a replacement may be about to take the route's id.
const MAX_ABSENCE: Duration = Duration::from_mins(1);

/// A sink that runs a dead letter through its route again, without the `CamelFailure..` headers.
///
/// The send succeeds when the replayed exchange does. That exchange has the property
/// `CamelReplayed`. If it fails again, its route makes no new dead letter, and the error goes to
/// the sender.
///
/// ```
/// use camel_runtime::{endpoint::Replay, prelude::*};
///
/// async fn replay(context: &CamelContext, dead_letter: Message) -> Result<(), CamelError> {
///     context.producer(Replay::new())?.send(dead_letter).await?;
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Replay {
    route_id: Option<Text>,
    routes: Resolved<Arc<RoutesById>>,
}

#[derive(Default)]
pub(crate) struct RoutesById(Mutex<HashMap<Text, Presence>>);

enum Presence {
    Here(Weak<RunningRoute>),
    RemovedAt(Instant),
}

impl Presence {
    fn is_over(&self) -> bool {
        matches!(self, Self::RemovedAt(time) if time.elapsed() > MAX_ABSENCE)
    }
}

impl RoutesById {
    pub(crate) fn add(&self, route: &Arc<RunningRoute>) {
        self.0.lock().insert(route.id.clone(), Presence::Here(Arc::downgrade(route)));
    }

    pub(crate) fn remove(&self, id: &Text) {
        let mut all = self.0.lock();
        all.retain(|_, presence| !presence.is_over());
        all.insert(id.clone(), Presence::RemovedAt(Instant::now()));
    }

    fn find(&self, id: &Text) -> Result<Option<Arc<RunningRoute>>, CamelError> {
        match self.0.lock().get(id).filter(|presence| !presence.is_over()) {
            Some(Presence::Here(route)) => Ok(route.upgrade()),
            Some(Presence::RemovedAt(_)) => {
                Err(CamelError::unavailable(id, "the route has just been removed"))
            }
            None => Ok(None),
        }
    }
}

impl Replay {
    /// Replays into the route that the dead letter's `CamelFailureRouteId` names, if that route has
    /// a `route_id` and a `dead_letter`. It refuses a dead letter that was made in a `direct:`
    /// call.
    #[must_use]
    pub fn new() -> Self {
        Self { route_id: None, routes: Resolved::pending() }
    }

    /// Replays into this route, whatever the dead letter says. Neither this route nor any that it
    /// calls through `direct:` makes a new dead letter.
    pub fn for_route(route_id: impl AsRef<str>) -> Self {
        Self { route_id: Some(route_id.as_ref().into()), ..Self::new() }
    }

    fn route_for(&self, dead_letter: &mut Exchange) -> Result<Arc<RunningRoute>, CamelError> {
        let refuse = |problem: String| {
            CamelError::InvalidMessage(
                format!("{problem}; `Replay::for_route` runs it in a route of your choice").into(),
            )
        };
        let headers = &dead_letter.input.headers;
        let is_of_a_call = headers.get(FAILURE_IN_CALL).is_some();
        let named = headers.get(FAILURE_ROUTE).map(|id| Text::from(id.displayed().as_ref()));
        let id = self.route_id.clone().or(named);
        let id = id.ok_or_else(|| refuse(format!("the dead letter has no `{FAILURE_ROUTE}`")))?;
        let route = self.routes.get()?.find(&id);
        let shown = quoted(&id);
        dead_letter.failure().replayed_into = Some(id);
        match route? {
            Some(route) if self.route_id.is_some() => Ok(route),
            Some(route) if route.has_dead_letter && route.is_named && !is_of_a_call => Ok(route),
            _ if is_of_a_call && self.route_id.is_none() => Err(refuse(format!(
                "the route {shown} made the dead letter in a `direct:` call, and the rest of its caller would not run"
            ))),
            _ => Err(refuse(format!("no route with a `dead_letter` has the `route_id` {shown}"))),
        }
    }
}

impl Default for Replay {
    fn default() -> Self {
        Self::new()
    }
}

#[diagnostic::do_not_recommend]
impl Sink for Replay {
    fn uri(&self) -> String {
        self.route_id.as_ref().map_or_else(|| "replay".to_owned(), |id| format!("replay:{id}"))
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        setup.bind_to(None, "the replayed exchange would not be rolled back with the rest");
        setup.info.replays = true;
        let route = self.route_id.as_ref().map(|id| Address::Route(id.to_string()));
        setup.leads_to(self.uri(), route.unwrap_or(Address::AnyRoute));
        self.routes.set(Some(setup.resources.shared()));
        Ok(())
    }

    async fn send(&self, dead_letter: &mut Exchange) -> Result<(), BoxError> {
        let route = self.route_for(dead_letter)?;
        if dead_letter.is_replay() {
            return Err(CamelError::LimitExceeded(
                "a replayed dead letter cannot be replayed again; is there a loop?".into(),
            )
            .into());
        }
        let mut again = Exchange::new(dead_letter.input.clone());
        again.input.headers.retain(|name, _| {
            !name
                .get(..FAILURE_PREFIX.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(FAILURE_PREFIX))
        });
        again.is_redeliverable = dead_letter.is_redeliverable;
        again.continue_trace_of(dead_letter);
        // `for_route` accepts a dead letter that was made in a `direct:` call, so such a
        // dead letter could come back here for ever. Under `for_route`, called routes therefore
        // make none.
        let depth = if self.route_id.is_some() { u8::MAX } else { 0 };
        again.mark_as_replay(depth);
        again.set_property(REPLAYED, true);
        let Err(error) = Box::pin(route.serve(&mut again, Some(MAX_WAIT), None)).await else {
            check_not_discarded(&route, &dead_letter.input, &again)?;
            dead_letter.failure().was_replayed = true;
            return Ok(());
        };
        again.note_failure_in(&route.id);
        dead_letter.take_over_failure(&mut again);
        Err(route.error_for_sender(*error).into())
    }
}

/// Detects a replay that succeeded without doing its work. The usual cause is a check of a secret
/// header, which no dead letter keeps. So this is an error if the route's source has secret
/// headers, and a warning otherwise.
fn check_not_discarded(
    route: &RunningRoute,
    dead_letter: &Message,
    replayed: &Exchange,
) -> Result<(), CamelError> {
    let status = replayed.reply().map(|reply| reply.status);
    let failed_step = dead_letter.headers.get(FAILURE_STEP).and_then(Value::as_str);
    let has_sent = replayed.has_sent_in_replay();
    let (sign, is_sure) = match status {
        _ if replayed.was_handled || replayed.property(&DUPLICATE).is_some() => return Ok(()),
        Some(400..) => ("answered it with an error status", true),
        None if replayed.stopped => ("stopped it", true),
        _ if !has_sent && matches!(failed_step, Some("to" | "to_url")) => ("sent it nowhere", true),
        // The route's work may be in a processor, where it cannot be seen.
        _ if !has_sent && route.has_secret_headers => ("sent it nowhere", false),
        _ => return Ok(()),
    };
    let problem = format!("the route {} {sign}", quoted(&route.id));
    if route.has_secret_headers && is_sure {
        return Err(CamelError::InvalidMessage(format!(
            "the dead letter was not replayed: {problem}. A dead letter has no secret headers. If no \
             request can become a dead letter before they are checked, skip that check when the \
             property `{REPLAYED}` is set"
        ).into()));
    }
    let text = format_args!("a replayed dead letter is acknowledged, although {problem}");
    log(LogLevel::Warn, Some(&route.id), text);
    Ok(())
}
