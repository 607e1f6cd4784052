//! The client's errors, in words that an operator can use.

use fe2o3_amqp::link::{ReceiverAttachError, SenderAttachError};
use fe2o3_amqp::types::definitions::Error;

use crate::BoxError;
use crate::backend::WithCauses;

fn refusal(error: &Error) -> BoxError {
    let reason = error.description.clone().unwrap_or_else(|| format!("{:?}", error.condition));
    format!("the broker refused: {reason}").into()
}

pub(super) fn of_subscribing(error: ReceiverAttachError) -> BoxError {
    match error {
        ReceiverAttachError::RemoteClosedWithError(error) => refusal(&error),
        other => other.into(),
    }
}

/// The cause of a failed attach, if the broker refused the destination itself.
pub(super) fn of_destination(error: &SenderAttachError) -> Option<BoxError> {
    match error {
        SenderAttachError::RemoteClosedWithError(error) => Some(refusal(error)),
        SenderAttachError::IncomingTargetIsNone => {
            Some("the broker has no such destination".into())
        }
        _ => None,
    }
}

pub(super) fn of_link(error: impl std::error::Error + 'static) -> BoxError {
    format!("the link to the broker was lost ({})", WithCauses(&error)).into()
}
