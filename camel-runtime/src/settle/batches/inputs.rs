//! What an aggregator tells settling: that an input has joined a batch, and how the batch ended.

use std::sync::Arc;

use super::{AggregatorId, Batch, BatchOutcome, Batches};
use crate::settle::keys::Inherited;
use crate::{CamelError, Exchange, Location};

/// Inputs with one parent tend to come together, so only this many parents are searched.
const MAX_SEARCHED: usize = 8;

/// A batch that is still being gathered.
pub(crate) struct BatchInputs {
    batch: Arc<Batch>,
    aggregator: AggregatorId,
    keys: Inherited,
    keys_of_parents: Vec<Arc<Inherited>>,
}

/// A batch whose exchange is running.
pub(crate) struct RunningBatch(Arc<Batch>);

impl BatchInputs {
    pub(crate) fn new(context: &Arc<Batches>, aggregator: AggregatorId) -> Self {
        Self {
            batch: Batch::new(Some(Arc::clone(context))),
            aggregator,
            keys: Inherited::default(),
            keys_of_parents: Vec::new(),
        }
    }

    /// The input's message is now in the batch, so the input will share its outcome.
    pub(crate) fn add(&mut self, input: &mut Exchange) {
        input.note_sent();
        let pending = input.ledger.open();
        pending.batches.join(&self.batch, pending.now);
        self.keys.add(&pending.keys.held);
        if let Some(keys) = &pending.keys.inherited {
            let mut known = self.keys_of_parents.iter().rev().take(MAX_SEARCHED);
            if !known.any(|known| Arc::ptr_eq(known, keys)) {
                self.keys_of_parents.push(Arc::clone(keys));
            }
        }
    }

    /// Makes `combined` the exchange of this batch.
    pub(crate) fn start(mut self, combined: &mut Exchange) -> RunningBatch {
        self.keys.add_all_of(&self.keys_of_parents);
        let pending = combined.ledger.open();
        pending.keys.inherited = (!self.keys.is_empty()).then(|| Arc::new(self.keys));
        pending.batches.own = Some(Arc::clone(&self.batch));
        pending.batches.aggregator = Some(self.aggregator);
        RunningBatch(self.batch)
    }
}

impl RunningBatch {
    /// `ended` is how `combined` settled, and `location` is that of the aggregator.
    pub(crate) async fn close(
        self,
        combined: &Exchange,
        ended: Result<(), CamelError>,
        location: &'static Location,
    ) {
        let outcome = match ended {
            Ok(()) if combined.was_handled => BatchOutcome::Handled,
            Ok(()) => BatchOutcome::Succeeded,
            Err(error) => BatchOutcome::Failed(error, location),
        };
        self.0.close(outcome).await;
    }
}
