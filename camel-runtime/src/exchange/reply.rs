use super::Exchange;
use crate::Message;

/// What a route has chosen to answer, with `.reply(status, body)`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// The body, with the headers that the step named.
    pub message: Message,
}

#[derive(Clone)]
pub(super) struct ChosenReply {
    reply: Reply,
    is_from_handler: bool,
}

impl Exchange {
    /// The last reply that was chosen. After an error that was handled, only a handler's counts.
    #[must_use]
    pub fn reply(&self) -> Option<&Reply> {
        let ChosenReply { reply, is_from_handler } = self.extras.as_ref()?.reply.as_ref()?;
        (*is_from_handler || !self.was_handled).then_some(reply)
    }

    pub(crate) fn set_reply(&mut self, reply: Reply) {
        let is_from_handler = self.error().is_some();
        self.extras.get_or_insert_default().reply = Some(ChosenReply { reply, is_from_handler });
    }
}
