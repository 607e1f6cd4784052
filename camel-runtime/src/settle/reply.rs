//! Sending the reply that a route has chosen for a request from a broker.
//!
//! It is sent after the steps and their batches, and before anything is settled. If it cannot be sent
//! the exchange fails, so its keys are released and the request that comes again is no duplicate.

use std::sync::Arc;

use super::{Receipt, supervised};
use crate::Exchange;
use crate::engine::activity::Activity;
use crate::engine::task::BoxFuture;
use crate::steps::StepResult;
use crate::telemetry::logging::{LogLevel, log};

/// Sends the exchange's reply, if its message has a reply address, and returns the exchange's result.
/// `result` is that of the steps.
#[cold]
pub(super) fn send<'a>(
    exchange: &'a mut Exchange,
    receipt: Option<&Receipt>,
    activity: &'a Arc<Activity>,
    result: StepResult,
) -> BoxFuture<'a, StepResult> {
    let reply_to = receipt.and_then(Receipt::reply_to);
    Box::pin(async move {
        let route_id = Some(activity.meter.route_id.as_str());
        let id = exchange.id();
        let Some((reply, location)) = exchange.reply_for_broker() else { return result };
        let Some(reply_to) = reply_to else {
            let text = format_args!("exchange {id} sends no reply: it has no reply address");
            log(LogLevel::Debug, route_id, text);
            return result;
        };
        let mut reply = reply.clone();
        let sending = async move {
            reply.body.encode()?;
            reply.body.load().await?;
            Ok(reply_to.send(reply).await?)
        };
        let Err(error) = supervised(Box::pin(sending), activity).await else { return result };
        if !error.is_outage() && is_dead_letter(exchange) {
            // The dead letter keeps the first error, which says more about the request.
            let text = format_args!("exchange {id} sends no reply: {}", error.with_causes());
            log(LogLevel::Error, route_id, text);
            return result;
        }
        exchange.fail_after_steps(&error, location);
        Err(error)
    })
}

fn is_dead_letter(exchange: &mut Exchange) -> bool {
    exchange.failure().ending.as_ref().is_some_and(|ending| ending.dead_letter.is_some())
}
