//! `ordered_by`: exchanges with equal keys take turns, in the order of their arrival.

use std::collections::VecDeque;
use std::sync::Arc;

use dashmap::DashMap;
use dashmap::mapref::entry::Entry;
use tokio::sync::oneshot;

use crate::Text;

/// For each key whose turn is taken, the exchanges that wait for it.
#[derive(Default)]
pub(super) struct Lanes(DashMap<Text, VecDeque<oneshot::Sender<Turn>>>);

/// The right to run an exchange with this key. Dropping it gives the next waiter its turn.
pub(super) struct Turn {
    lanes: Option<Arc<Lanes>>,
    key: Text,
}

impl Lanes {
    /// Takes a place in the key's lane now. The turn comes through the receiver.
    pub(super) fn join(self: &Arc<Self>, key: Text) -> oneshot::Receiver<Turn> {
        let (sender, receiver) = oneshot::channel();
        match self.0.entry(key) {
            Entry::Occupied(mut lane) => lane.get_mut().push_back(sender),
            Entry::Vacant(lane) => {
                // This send cannot fail, as the receiver is alive. A failure would drop the turn,
                // whose `Drop` takes the map's lock that is held here.
                _ = sender.send(Turn { lanes: Some(Arc::clone(self)), key: lane.key().clone() });
                lane.insert(VecDeque::new());
            }
        }
        receiver
    }

    fn next_in_line(&self, key: &Text) -> Option<oneshot::Sender<Turn>> {
        let Entry::Occupied(mut lane) = self.0.entry(key.clone()) else { return None };
        let next = lane.get_mut().pop_front();
        if next.is_none() {
            lane.remove();
        }
        next
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let Some(lanes) = self.lanes.take() else { return };
        while let Some(next) = lanes.next_in_line(&self.key) {
            match next.send(Self { lanes: Some(Arc::clone(&lanes)), key: self.key.clone() }) {
                Ok(()) => return,
                // The waiter was cancelled. Its turn is emptied, so that dropping it does not recurse.
                Err(mut unclaimed) => unclaimed.lanes = None,
            }
        }
    }
}
