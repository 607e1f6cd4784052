use super::{Exchange, Extras, Properties};
use crate::Message;

/// All that steps can see of an exchange, as it was at one moment.
pub(crate) struct Snapshot {
    message: Message,
    properties: Properties,
    extras: Option<Box<Extras>>,
    stopped: bool,
}

impl Exchange {
    pub(crate) fn snapshot(&self) -> Snapshot {
        Snapshot {
            message: self.input.clone(),
            properties: self.properties.clone(),
            extras: self.extras.clone(),
            stopped: self.stopped,
        }
    }

    pub(crate) fn restore(&mut self, snapshot: &Snapshot) {
        self.input.clone_from(&snapshot.message);
        self.properties.clone_from(&snapshot.properties);
        // The snapshot may be from an earlier call of a route, whose place in its window is gone.
        let slot = self.slot().cloned();
        // It may also be from an attempt whose sends have been taken back.
        let held_sends = self.extras.as_mut().and_then(|extras| extras.held_sends.take());
        self.extras.clone_from(&snapshot.extras);
        if held_sends.is_some() {
            self.extras.get_or_insert_default().held_sends = held_sends;
        }
        if slot.is_some() || self.slot().is_some() {
            self.replace_slot(slot);
        }
        self.stopped = snapshot.stopped;
    }
}
