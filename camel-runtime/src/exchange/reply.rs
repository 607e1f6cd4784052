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

impl Reply {
    /// A reply that no step has chosen.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    #[allow(dead_code, reason = "it is for back ends")]
    pub(crate) fn new(status: u16, message: Message) -> Self {
        Self { status, message }
    }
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
