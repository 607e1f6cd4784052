//! One key that an exchange holds.

use std::sync::Arc;

use super::lease_keeper::KeptLease;
use super::{BlockId, KeyId, KeyStore};
use crate::engine::task::contain_panic;
use crate::exchange::Snapshot;
use crate::repository::KeyHash;
use crate::settle::ledger::Stamp;
use crate::settle::retry::with_retries;
use crate::telemetry::logging::quoted;
use crate::{LeaseOwner, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::settle) enum Progress {
    /// The store has been asked and has not said no, so the key may be ours.
    Claiming,
    /// The block has been entered and has not been left.
    Working,
    /// An error, a panic or a dropped future left the block, or its work was abandoned.
    Failed,
    /// The block ended well, and the key settles with the exchange.
    Finished,
    /// Under `completion_eager`: the key is to be confirmed, however the exchange ends.
    Due,
    Confirmed,
    Released,
}

pub(in crate::settle) struct HeldKey {
    pub(in crate::settle) key: Text,
    /// From its claim, if its store is in memory.
    pub(super) hash: Option<KeyHash>,
    pub(super) owner: LeaseOwner,
    pub(super) lease: KeptLease,
    pub(in crate::settle) progress: Progress,
    /// When its block was last entered.
    pub(in crate::settle) stamp: Stamp,
    /// False under `eager = false`, which leaves nothing to release.
    pub(super) is_leased: bool,
    pub(in crate::settle) remove_on_failure: bool,
    pub(in crate::settle) is_abandoned: bool,
    /// The exchange as the block left it, kept if a retry may come to the block again.
    pub(in crate::settle) result: Option<Arc<Snapshot>>,
    /// The finished block around this one, whose result stands for both in a retry.
    pub(in crate::settle) within: Option<BlockId>,
}

impl HeldKey {
    #[inline]
    pub(in crate::settle) fn store(&self) -> &Arc<KeyStore> {
        self.lease.store()
    }

    #[inline]
    pub(in crate::settle) fn hash(&self) -> KeyHash {
        self.hash.unwrap_or_else(|| self.store().hash(&self.key))
    }

    pub(in crate::settle) fn id(&self) -> KeyId {
        self.store().id_of(&self.key)
    }

    /// Whether this is that key, and has not been given back.
    #[inline]
    pub(super) fn is(&self, store: &KeyStore, key: &Text) -> bool {
        self.key == *key && self.store().id == store.id && self.progress != Progress::Released
    }

    /// Whether steps may run only while its lease lasts.
    pub(super) fn is_active(&self) -> bool {
        matches!(self.progress, Progress::Working | Progress::Finished)
    }

    /// Whether its block has ended well, so that it is done if the exchange succeeds.
    #[inline]
    pub(in crate::settle) fn is_finished(&self) -> bool {
        self.progress == Progress::Finished && !self.is_abandoned
    }

    /// Whether the next exchange that comes with this key must run the block.
    pub(in crate::settle) fn is_given_up(&self) -> bool {
        match self.progress {
            Progress::Claiming | Progress::Released => true,
            Progress::Failed => self.remove_on_failure,
            Progress::Working | Progress::Finished | Progress::Due | Progress::Confirmed => false,
        }
    }

    pub(in crate::settle) fn is_to_be_given_back(&self) -> bool {
        self.is_given_up() && self.progress != Progress::Released
    }

    /// Gives the key up without telling the store.
    pub(in crate::settle) fn let_lapse(&mut self) {
        self.lease.stop_renewing();
        self.progress = Progress::Released;
    }

    pub(in crate::settle) fn is_lost(&self) -> bool {
        self.lease.is_lost()
    }

    /// False if the store has failed, in which case the key waits for its lease to lapse.
    pub(in crate::settle) async fn release(&mut self) -> bool {
        let was_answered = self.progress != Progress::Claiming;
        // If this call is cancelled the key may be free or not, and settling must ask again.
        self.progress = Progress::Claiming;
        self.lease.stop_renewing();
        let store = self.lease.store();
        let release = || store.leases().release(&self.key, self.owner);
        let released = if !self.is_leased {
            Ok(())
        } else if was_answered {
            with_retries(release).await
        } else {
            // A store that did not answer the claim is likely down, so the message does not wait.
            contain_panic(release()).await.map(drop)
        };
        match &released {
            Ok(()) => store.wake_duplicates(&self.key),
            Err(error) => self.lease.incidents().record(
                |count| &mut count.unreleased_keys,
                format_args!(
                    "cannot release the key {}, which waits for its lease to lapse: {}",
                    quoted(&self.key),
                    error.with_causes()
                ),
            ),
        }
        self.progress = Progress::Released;
        released.is_ok()
    }
}
