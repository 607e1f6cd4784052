//! Going back within the transaction of a `transactional` block.

use std::sync::Arc;

use crate::repository::Transaction;
use crate::{CamelError, Exchange};

/// A place in the transaction that a failed step can go back to. It costs nothing unless the
/// transaction is used while it lives.
pub(crate) struct Mark {
    transaction: Arc<dyn Transaction>,
    depth: usize,
}

impl Mark {
    pub(crate) async fn roll_back(&self) -> Result<(), CamelError> {
        self.transaction.roll_back_to(self.depth).await
    }

    /// Undoes what the steps that failed with `error` wrote. It returns an outage if only a new
    /// transaction can help, which nothing inside the block may handle.
    pub(crate) async fn recover(mark: Option<&Self>, error: &CamelError) -> Result<(), CamelError> {
        let Some(mark) = mark else { return Ok(()) };
        match mark.transaction.broken_by(error) {
            Some(outage) => Err(outage),
            None => Box::pin(mark.roll_back()).await,
        }
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        self.transaction.forget(self.depth);
    }
}

impl Exchange {
    /// That of the `transactional` block that the exchange is in.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    #[inline]
    pub(crate) fn open_transaction(&self) -> Option<&Arc<dyn Transaction>> {
        self.ledger.get()?.transaction.as_ref()
    }

    /// `None` outside a transaction.
    #[inline]
    pub(crate) fn mark_transaction(&self) -> Option<Mark> {
        let transaction = Arc::clone(self.open_transaction()?);
        Some(Mark { depth: transaction.mark(), transaction })
    }
}
