//! Runs a deeply nested `direct:` call in a task of its own, which gives it a fresh stack.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::RunningRoute;
use super::task::BoxFuture;
use crate::steps::StepResult;
use crate::telemetry::log_fields::with_log_fields;
use crate::{CamelError, Exchange, Message};

/// Where the exchange is left when the call ends or is dropped.
type Returned = Arc<Mutex<Option<Exchange>>>;

/// The calling task's handle on the call. Dropping it cancels the call and takes the exchange back
/// synchronously, because the scopes around the caller are about to restore that exchange.
struct Caller<'a> {
    exchange: &'a mut Exchange,
    call: Arc<Mutex<Option<BoxFuture<'static, StepResult>>>>,
    returned: Returned,
    task: JoinHandle<StepResult>,
}

/// The exchange while the new task has it. Dropping this puts the exchange in `returned`.
struct Lent {
    exchange: Exchange,
    returned: Returned,
}

pub(super) async fn in_new_task(route: Arc<RunningRoute>, exchange: &mut Exchange) -> StepResult {
    let returned = Returned::default();
    let mut lent = Lent { exchange: take(exchange), returned: Arc::clone(&returned) };
    let activity = Arc::clone(&route.activity);
    let call = async move {
        let lent = &mut lent;
        route.run_nested(&mut lent.exchange).await
    };
    let call: BoxFuture<'static, StepResult> = with_log_fields!(call => Box::pin(call));
    let call = Arc::new(Mutex::new(Some(call)));
    let shared = Arc::clone(&call);
    let task = tokio::spawn(poll_fn(move |context| match &mut *shared.lock() {
        Some(call) => activity.run_inside(|| call.as_mut().poll(context)),
        None => Poll::Ready(Err(CamelError::Cancelled.into())),
    }));
    let mut caller = Caller { exchange, call, returned, task };
    (&mut caller.task).await.unwrap_or_else(|_| Err(CamelError::Cancelled.into()))
}

fn take(exchange: &mut Exchange) -> Exchange {
    std::mem::replace(exchange, Exchange::new(Message::default()))
}

impl Drop for Lent {
    fn drop(&mut self) {
        *self.returned.lock() = Some(take(&mut self.exchange));
    }
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        self.task.abort();
        // The task holds this lock only while it polls the call, so the wait is at most one poll.
        *self.call.lock() = None;
        if let Some(exchange) = self.returned.lock().take() {
            *self.exchange = exchange;
        }
    }
}
