//! Entering the block in a window, where a key is claimed before the exchange has its turn.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::gate::Gate;
use super::{InFlight, Options};
use crate::engine::task::contain_panic;
use crate::engine::window::{Slot, Stage};
use crate::settle::{Entry, OpenClaim};
use crate::{CamelError, Claim, Exchange, Text};

/// How long the exchange whose turn it is waits for a key before the later ones give theirs back. The
/// holder may be in another window, behind an exchange that waits for one of those.
const PATIENCE: Duration = Duration::from_millis(50);

type Entered = Result<Entry, Box<CamelError>>;

impl Gate {
    pub(super) async fn enter_in_window(
        &self,
        stage: Stage,
        options: &Options,
        key: &Text,
        exchange: &mut Exchange,
    ) -> Entered {
        let is_remote = self.consumer.store.memory.is_none();
        let Some(slot) = exchange.slot().map(Arc::clone) else {
            return self.enter(options, key, exchange).await;
        };
        if !slot.keeps_order() {
            if is_remote {
                slot.lend_thread();
            }
            return self.enter(options, key, exchange).await;
        }
        if let Some(entry) = exchange.enter_again(&self.consumer, key) {
            return Ok(entry);
        }
        if slot.is_past(stage) {
            return self.enter_in_turn(&slot, stage, options, key, exchange).await;
        }
        if is_remote {
            slot.until_resumed(stage).await;
        }
        // One that does not wait must never find that a later exchange has claimed its key early.
        let waits = options.in_flight == InFlight::Wait;
        match slot.first_user((self.id(), key.clone()), !waits) {
            None if is_remote => {
                if let Some(entry) = self.claim_early(&slot, stage, options, key, exchange).await? {
                    return Ok(entry);
                }
                exchange.check_after_waiting()?;
            }
            None => {}
            Some(first) => {
                // By then the first has had its answer.
                exchange.take_turn(if is_remote { stage.next() } else { stage }).await?;
                if waits && first.covers(self.id(), key, &slot, exchange) {
                    return Ok(Entry::Duplicate);
                }
                slot.until_first().await;
                if waits && first.covers(self.id(), key, &slot, exchange) {
                    exchange.check_after_waiting()?;
                    return Ok(Entry::Duplicate);
                }
                slot.until_alone().await;
                exchange.check_after_waiting()?;
            }
        }
        self.enter_in_turn(&slot, stage, options, key, exchange).await
    }

    fn id(&self) -> usize {
        Arc::as_ptr(&self.consumer).addr()
    }

    /// Claims the key while earlier exchanges are still waiting for theirs. `None` means that the
    /// exchange now has its turn, and must ask again.
    async fn claim_early(
        &self,
        slot: &Slot,
        stage: Stage,
        options: &Options,
        key: &Text,
        exchange: &mut Exchange,
    ) -> Result<Option<Entry>, CamelError> {
        let owner = exchange.id().0;
        let open = OpenClaim::new(exchange, &self.consumer, key);
        let asked = Instant::now();
        slot.pass(stage);
        let claim = self.ask(options, key, owner).await?;
        if claim == Claim::Done {
            open.answered();
            slot.note_claim(self.id(), claim);
            exchange.note_done_key(&self.consumer, key);
            return Ok(Some(Entry::Duplicate));
        }
        let has_turn = slot.until_turn_or_pause(stage).await;
        // Nothing has renewed the lease during that wait.
        if claim == Claim::Acquired && has_turn && asked.elapsed() < options.lease / 3 {
            open.answered();
            slot.note_claim(self.id(), claim);
            return Ok(Some(Entry::Run(exchange.hold_key(&self.consumer, key, asked))));
        }
        if claim == Claim::Acquired && !has_turn && options.eager {
            // If this fails the lease lapses, or the next claim takes it over.
            _ = contain_panic(self.consumer.store.leases().release(key, owner)).await;
            self.consumer.store.wake_duplicates(key);
        }
        slot.enter(stage.next()).await;
        // An exchange that goes no further leaves the key for settling to release.
        if !slot.is_behind_failure() {
            open.answered();
        }
        Ok(None)
    }

    /// Enters as with no window, while later exchanges wait.
    async fn enter_in_turn(
        &self,
        slot: &Slot,
        stage: Stage,
        options: &Options,
        key: &Text,
        exchange: &mut Exchange,
    ) -> Entered {
        let entry = {
            let mut entering = pin!(self.enter(options, key, exchange));
            if self.consumer.store.memory.is_some() {
                entering.await?
            } else if let Ok(entry) = timeout(PATIENCE, &mut entering).await {
                entry?
            } else {
                slot.pause(stage);
                entering.await?
            }
        };
        match entry {
            Entry::Run(_) => slot.note_claim(self.id(), Claim::Acquired),
            // A duplicate that has joined the batch of the key's holder does not know that it is done.
            Entry::Duplicate if !exchange.awaits_batches() => {
                slot.note_claim(self.id(), Claim::Done);
            }
            Entry::Duplicate | Entry::Replayed => {}
        }
        Ok(entry)
    }
}
