use super::Exchange;
use crate::{Location, Message};

/// What a route has chosen to answer, with `.reply(status, body)` or `.reply(body)`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// The HTTP status. It is 200 if the step gave none.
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
    /// The step, if it gave no status. Only then does a broker send the reply, so a route that serves
    /// HTTP can be called from a queue without answering the requests that pass through that queue.
    for_broker: Option<&'static Location>,
}

impl Exchange {
    /// The last reply that was chosen. After an error that was handled, only a handler's counts.
    #[must_use]
    pub fn reply(&self) -> Option<&Reply> {
        let ChosenReply { reply, is_from_handler, .. } = self.extras.as_ref()?.reply.as_ref()?;
        (*is_from_handler || !self.was_handled).then_some(reply)
    }

    pub(crate) fn set_reply(&mut self, reply: Reply) {
        let is_from_handler = self.error().is_some();
        let chosen = ChosenReply { reply, is_from_handler, for_broker: None };
        self.extras.get_or_insert_default().reply = Some(chosen);
    }

    /// Lets a broker send the reply that the present step has chosen.
    pub(crate) fn offer_reply_to_broker(&mut self) {
        if let Some(chosen) = self.extras.as_mut().and_then(|extras| extras.reply.as_mut()) {
            chosen.for_broker = Some(self.location);
        }
    }

    /// The reply that a broker is to send before the exchange settles, and the step that chose it.
    #[inline]
    pub(crate) fn reply_for_broker(&self) -> Option<(&Message, &'static Location)> {
        let chosen = self.extras.as_ref()?.reply.as_ref()?;
        let location = chosen.for_broker?;
        (chosen.is_from_handler || !self.is_handled()).then_some((&chosen.reply.message, location))
    }
}
