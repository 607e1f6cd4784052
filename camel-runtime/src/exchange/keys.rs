//! The idempotent keys that an exchange holds, and how each is settled.

use std::sync::Arc;

use super::Checkpoint;
use super::retry::with_retries;
use crate::engine::task::contain_panic;
use crate::repository::{KeptLease, KeyStore};
use crate::telemetry::logging::quoted;
use crate::{CamelError, LeaseOwner, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    /// The store has been asked and has not said no, so the key may be ours.
    Claiming,
    /// The block has been entered and has not been left.
    Working,
    /// An error, a panic or a dropped future left the block.
    Failed,
    /// The block ended well, and the key settles with the exchange.
    Finished,
    /// `completion_eager`: the key is done, however the exchange ends.
    Due,
    Confirmed,
}

pub(crate) struct HeldKey {
    pub(crate) key: Text,
    pub(crate) owner: LeaseOwner,
    pub(crate) lease: KeptLease,
    pub(crate) progress: Progress,
    /// False under `eager = false`, which leaves nothing to release.
    pub(crate) leased: bool,
    pub(crate) remove_on_failure: bool,
    /// The exchange as the block left it, if a retry may come by again.
    pub(crate) result: Option<Arc<Checkpoint>>,
    pub(crate) is_to_be_replayed: bool,
}

/// A key, with the address of its store.
pub(crate) type KeyId = (usize, Text);

impl HeldKey {
    #[inline]
    pub(crate) fn id(&self) -> KeyId {
        (std::ptr::from_ref(self.lease.store()).addr(), self.key.clone())
    }

    #[inline]
    pub(crate) fn is(&self, store: &KeyStore, key: &Text) -> bool {
        self.key == *key && std::ptr::eq(self.lease.store(), store)
    }

    #[inline]
    pub(super) fn check_lease(&self) -> Result<(), Box<CamelError>> {
        if self.lease.is_lost() && matches!(self.progress, Progress::Working | Progress::Finished) {
            return Err(self.report_loss().into());
        }
        Ok(())
    }

    #[cold]
    fn report_loss(&self) -> CamelError {
        let error = CamelError::LeaseLost(self.key.to_string().into());
        self.lease.incidents().record(|count| &mut count.lost_leases, format_args!("{error}"));
        error
    }

    pub(super) fn is_to_be_confirmed(&self, succeeded: bool) -> bool {
        match self.progress {
            Progress::Claiming | Progress::Confirmed => false,
            Progress::Due => true,
            Progress::Finished if succeeded => true,
            // A lost key is the new owner's to confirm: its work may yet fail.
            Progress::Working | Progress::Failed | Progress::Finished => {
                !self.remove_on_failure && !self.lease.is_lost()
            }
        }
    }

    /// The lease is renewed for as long as this retries.
    pub(crate) async fn confirm(&mut self) -> Result<(), CamelError> {
        let store = self.lease.store();
        with_retries(|| store.leases().confirm(&self.key)).await?;
        store.wake_twins(&self.key);
        self.progress = Progress::Confirmed;
        self.lease.stop_renewing();
        Ok(())
    }

    pub(super) fn report_unconfirmed(&self, error: &CamelError) {
        self.lease.incidents().record(
            |count| &mut count.unconfirmed_keys,
            format_args!(
                "cannot confirm the key {}, so a duplicate may run again: {error}",
                quoted(&self.key)
            ),
        );
    }

    /// False if the store has failed.
    pub(super) async fn release(&mut self) -> bool {
        if !self.leased || self.progress == Progress::Confirmed {
            return true;
        }
        self.lease.stop_renewing();
        let store = self.lease.store();
        let release = || store.leases().release(&self.key, self.owner);
        // A store that did not answer the claim is likely down, and the message should not wait for it.
        let released = if self.progress == Progress::Claiming {
            contain_panic(release()).await.map(drop)
        } else {
            with_retries(release).await
        };
        match &released {
            Ok(()) => store.wake_twins(&self.key),
            Err(error) => self.lease.incidents().record(
                |count| &mut count.unreleased_keys,
                format_args!(
                    "cannot release the key {}, which waits for its lease to lapse: {error}",
                    quoted(&self.key)
                ),
            ),
        }
        released.is_ok()
    }
}
