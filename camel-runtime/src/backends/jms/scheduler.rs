//! Finds out whether Classic delays messages. It offers to even when its scheduler is off,
//! as it is by default, and then delivers them at once.

use std::time::Duration;

use fe2o3_amqp::types::messaging::{Message, MessageAnnotations};
use fe2o3_amqp::{Receiver, Sender};
use tokio::time::Instant;

use super::connection::{Connected, Role, dial};
use super::errors;
use super::reply_queue::temporary_queue;
use crate::backend::broker::SendFailure;
use crate::backend::net::{Dialer, Host, within};
use crate::backend::{WithCauses, log};
use crate::{BoxError, LogLevel};

/// The scheduler does not delay a message that has this property, which it takes for its own mark.
pub(super) const JOB_ID: &str = "scheduledJobId";

/// The delays to try, in milliseconds. A longer one is needed only if the broker is slow.
const DELAYS: [u32; 3] = [1500, 6000, 20_000];
/// The scheduler rounds times down to a multiple of this.
const ROUNDING: Duration = Duration::from_millis(500);
/// Long enough for the first two delays.
const MIN_TIME_LIMIT: Duration = Duration::from_secs(10);

/// Whether the scheduler of `host` is known to be off. After an error it may be tried again.
pub(super) async fn is_off(dialer: &Dialer, host: &Host) -> Result<bool, BoxError> {
    // The trial has its own connection, since the broker closes one that may not make its queue.
    let mut dialer = dialer.clone();
    dialer.url.hosts = vec![host.clone()];
    let trial = async {
        let mut broker = dial(&dialer, Role::Sink).await?;
        let is_on = match temporary_queue(&mut broker).await {
            Ok((address, receiver)) => is_on(&mut broker, address, receiver).await,
            Err(refusal) => {
                warn_of_untried(host, &refusal);
                Ok(true)
            }
        };
        _ = broker.connection.close().await;
        is_on
    };
    match within(dialer.timeout.max(MIN_TIME_LIMIT), Box::pin(trial)).await {
        Ok(is_on) => Ok(!is_on),
        Err(error) => {
            Err(format!("cannot try `delivery_delay` on {host}: {}", WithCauses(&*error)).into())
        }
    }
}

fn warn_of_untried(host: &Host, refusal: &BoxError) {
    log(
        LogLevel::Warn,
        None,
        format_args!(
            "{host} ignores `delivery_delay` unless it has `schedulerSupport`, which could not be tried on a temporary queue: {}",
            WithCauses(&**refusal)
        ),
    );
}

/// Sends a delayed message to the receiver's queue, and sees whether the next one overtakes it.
async fn is_on(
    broker: &mut Connected,
    address: String,
    mut receiver: Receiver,
) -> Result<bool, BoxError> {
    let attaching = Sender::attach(&mut broker.session, "out", address);
    let mut sender = attaching.await.map_err(|error| errors::of_destination(error).cause())?;

    for delay in DELAYS {
        let began = Instant::now();
        for delay in [delay, 0] {
            let delayed =
                MessageAnnotations::builder().insert("x-opt-delivery-delay", i64::from(delay));
            let message =
                Message::builder().message_annotations(delayed.build()).value(delay.to_string());
            let sent = sender.send(message.build()).await.map_err(errors::of_sending);
            sent.map_err(SendFailure::cause)?.accepted_or("the broker did not take the message")?;
        }
        let is_overtaken = next(&mut receiver).await? == 0;
        let was_early = began.elapsed() + ROUNDING < Duration::from_millis(delay.into());
        // Both are taken, so that no job outlasts its queue.
        next(&mut receiver).await?;
        if is_overtaken || was_early {
            return Ok(is_overtaken);
        }
    }
    Err("the broker is too slow".into())
}

/// The delay with which the next message was sent.
async fn next(receiver: &mut Receiver) -> Result<u32, BoxError> {
    let delivery = receiver.recv::<String>().await.map_err(errors::of_receiving);
    Ok(delivery.map_err(SendFailure::cause)?.into_body().parse()?)
}
