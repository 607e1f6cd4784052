//! Telling apart the reasons for which the broker closes a channel.

pub(super) const ACCESS_REFUSED: u16 = 403;
pub(super) const NOT_FOUND: u16 = 404;
pub(super) const PRECONDITION_FAILED: u16 = 406;

/// The broker's text, if `error` is a refusal with this code.
pub(super) fn refusal(error: &lapin::Error, code: u16) -> Option<&str> {
    match error.kind() {
        lapin::ErrorKind::ProtocolError(refusal) if refusal.get_id() == code => {
            Some(refusal.get_message().as_str())
        }
        _ => None,
    }
}

/// Whether the broker can safely be made to refuse a request about this queue. It cuts its reason at
/// 255 bytes, and RabbitMQ 4.2 closes the whole connection if that splits a character.
pub(super) fn can_be_quoted(queue: &str) -> bool {
    queue.is_ascii() || queue.len() <= 120
}
