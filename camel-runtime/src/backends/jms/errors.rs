//! The client's errors, in words that an operator can use. Each is a refusal by the broker of one
//! destination, or else an outage.

use std::fmt;

use fe2o3_amqp::connection::ConnectionStopReason;
use fe2o3_amqp::link::{
    LinkStateError, ReceiverAttachError, RecvError, SendError, SenderAttachError, SessionStopReason,
};
use fe2o3_amqp::session::BeginError;
use fe2o3_amqp::types::definitions::{AmqpError, Error};

use crate::BoxError;
use crate::backend::WithCauses;
use crate::backend::broker::SendFailure;

/// The cause of a refusal that says that the destination does not exist.
#[derive(Debug)]
pub(super) struct NoSuchDestination(String);

impl fmt::Display for NoSuchDestination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for NoSuchDestination {}

pub(super) fn reason(error: &Error) -> String {
    error.description.clone().unwrap_or_else(|| format!("{:?}", error.condition))
}

fn refusal(error: &Error) -> SendFailure {
    let text = format!("the broker refused: {}", reason(error));
    let is_missing = error.condition == AmqpError::NotFound.into();
    SendFailure::Destination(if is_missing { NoSuchDestination(text).into() } else { text.into() })
}

fn is_forbidden(error: &Error) -> bool {
    error.condition == AmqpError::UnauthorizedAccess.into()
}

/// RabbitMQ forbids something by ending the whole session.
fn of_stop(stop: &SessionStopReason) -> Option<SendFailure> {
    match stop {
        SessionStopReason::RemoteEndedWithError(error) if is_forbidden(error) => {
            Some(refusal(error))
        }
        SessionStopReason::RemoteEndedWithError(error)
        | SessionStopReason::ConnectionStopped(ConnectionStopReason::RemoteClosedWithError(
            error,
        )) => Some(cut_off(error)),
        _ => None,
    }
}

fn cut_off(error: &Error) -> SendFailure {
    SendFailure::Outage(format!("the broker ended the link: {}", reason(error)).into())
}

fn of_state(state: &LinkStateError) -> Option<SendFailure> {
    match state {
        LinkStateError::SessionStopped(stop) => of_stop(stop),
        LinkStateError::RemoteClosedWithError(error)
        | LinkStateError::RemoteDetachedWithError(error) => Some(cut_off(error)),
        _ => None,
    }
}

pub(super) fn of_session(error: BeginError) -> SendFailure {
    SendFailure::Outage(of_link(error))
}

pub(super) fn of_subscribing(error: ReceiverAttachError) -> SendFailure {
    match &error {
        ReceiverAttachError::RemoteClosedWithError(error) => Some(refusal(error)),
        ReceiverAttachError::SessionStopped(stop) => of_stop(stop),
        ReceiverAttachError::DesiredFilterNotSupported(_) => {
            Some(SendFailure::Destination("the broker does not apply a `selector`".into()))
        }
        _ => None,
    }
    .unwrap_or_else(|| SendFailure::Outage(error.into()))
}

pub(super) fn of_destination(error: SenderAttachError) -> SendFailure {
    match &error {
        SenderAttachError::RemoteClosedWithError(error) => Some(refusal(error)),
        SenderAttachError::SessionStopped(stop) => of_stop(stop),
        SenderAttachError::IncomingTargetIsNone => {
            let cause = NoSuchDestination("the broker has no such destination".into());
            Some(SendFailure::Destination(cause.into()))
        }
        _ => None,
    }
    .unwrap_or_else(|| SendFailure::Outage(error.into()))
}

pub(super) fn of_sending(error: SendError) -> SendFailure {
    match &error {
        SendError::MessageSizeExceeded(_) | SendError::MessageEncodeError => {
            return SendFailure::Message(error.into());
        }
        SendError::LinkStateError(state) => of_state(state),
        _ => None,
    }
    .unwrap_or_else(|| SendFailure::Outage(of_link(error)))
}

pub(super) fn of_receiving(error: RecvError) -> SendFailure {
    match &error {
        RecvError::LinkStateError(state) => of_state(state),
        _ => None,
    }
    .unwrap_or_else(|| SendFailure::Outage(of_link(error)))
}

pub(super) fn of_link(error: impl std::error::Error + 'static) -> BoxError {
    format!("the link to the broker was lost ({})", WithCauses(&error)).into()
}
