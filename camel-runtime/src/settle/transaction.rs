//! Going back within the transaction of a `transactional` block.

use std::sync::Arc;

use crate::repository::Transaction;
use crate::{CamelError, Exchange};

/// A clause of `on_exception` that does not continue runs outside the transaction. If that is still open,
/// the clause could wait for ever for one of its locks. These say how that is avoided.
#[derive(Clone, Copy, Default)]
pub(super) struct HandlerRules {
    /// The depth of calls at which a `transaction` step has opened the transaction.
    pub(super) deferred_at: Option<u8>,
    /// Whether a transaction of this exchange, or of one that waits for it, stays open until the present block has ended.
    pub(super) holds_up_transaction: bool,
}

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

    /// Whether a clause that does not continue is left to the `transaction` step, which runs it after the
    /// rollback. A part or a called route runs its own, since the transaction may go on after those.
    pub(crate) fn defers_handlers(&self) -> bool {
        self.ledger.get().is_some_and(|pending| pending.handlers.deferred_at == Some(self.depth))
    }

    /// Whether it is in a handler or a dead letter, or in a part of one, that an open transaction waits for.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg(feature = "postgres")]
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn holds_up_transaction(&self) -> bool {
        self.ledger.get().is_some_and(|pending| pending.handlers.holds_up_transaction)
    }

    /// `None` outside a transaction.
    #[inline]
    pub(crate) fn mark_transaction(&self) -> Option<Mark> {
        let transaction = Arc::clone(self.open_transaction()?);
        Some(Mark { depth: transaction.mark(), transaction })
    }
}
