use std::sync::Arc;

use tokio::sync::Semaphore;

use super::limits::{MAX_COUNT, check_count, prepare_shared};
use crate::engine::activity::{Activity, Work};
use crate::engine::window::Waiting;
use crate::settle::run_and_settle;
use crate::setup::Resolved;
use crate::steps::sequence::Boxed;
use crate::steps::to::to;
use crate::steps::{Step, StepResult};
use crate::telemetry::log_fields::with_log_fields;
use crate::telemetry::logging::{LogLevel, log};
use crate::{CamelError, Exchange, Setup, Sink};

/// Sends a copy in the background, and goes on. A copy that fails is logged, and a crash loses it.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "a",
/// .wire_tap("log:audit", max_pending = 100)
/// # }
/// ```
pub fn wire_tap(sink: impl Sink) -> WireTap {
    WireTap { send: Arc::new(Boxed::new(to(sink))), max_pending: 1000, ready: Resolved::pending() }
}

pub struct WireTap {
    send: Arc<Boxed>,
    max_pending: usize,
    ready: Resolved<(Arc<Semaphore>, Arc<Activity>)>,
}

impl WireTap {
    /// How many copies may be on their way before the route waits. The default is 1,000.
    #[must_use]
    pub fn max_pending(self, max_pending: usize) -> Self {
        Self { max_pending, ..self }
    }
}

impl Step for WireTap {
    fn prepare(&mut self, setup: &mut Setup) {
        check_count("`max_pending`", self.max_pending, setup);
        setup.in_transaction(None, |setup| {
            setup.with_waiting(Waiting::Pointless, |setup| {
                setup.repeated(|setup| prepare_shared(&mut self.send, setup));
            });
        });
        let room = Arc::new(Semaphore::new(self.max_pending.min(MAX_COUNT)));
        self.ready.set(Some((room, setup.activity())));
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        // A stream is read now, because its file or connection may be gone once this exchange
        // settles.
        exchange.input.body.load().await?;
        let (room, activity) = self.ready.get()?.clone();
        let place = room.acquire_owned().await.map_err(|_| CamelError::Cancelled)?;
        exchange.note_sent();
        let send = Arc::clone(&self.send);
        let work = Work::begin(Arc::clone(&activity));
        let mut copy = exchange.fork();
        copy.location = exchange.location;
        // The copy keeps the call depth, so that a route that taps into itself ends at
        // `MAX_CALL_DEPTH`.
        copy.depth = exchange.depth;
        let sending = async move {
            if let Err(error) =
                run_and_settle(&send, &activity, &mut copy, None, || drop(place)).await
            {
                let route_id = &activity.meter.route_id;
                let location = copy.failure_location(route_id);
                let error = error.with_causes();
                log(
                    LogLevel::Error,
                    Some(route_id),
                    format_args!(
                        "the copy of a `wire_tap` failed in {location}, and is dropped: {error}"
                    ),
                );
            }
            drop(work);
        };
        with_log_fields!(sending => tokio::spawn(sending));
        Ok(())
    }
}
