//! The children of one `split` or `multicast`.

use std::sync::Arc;

use parking_lot::Mutex;

use super::settling::Unsettled;
use crate::engine::activity::{Activity, Work};
use crate::engine::task::contain_panic;
use crate::exchange::keys::KeyId;
use crate::exchange::{Fate, Ledger, await_batches};
use crate::steps::StepResult;
use crate::steps::sequence::Boxed;
use crate::{Exchange, Message};

pub(crate) struct Family {
    activity: Arc<Activity>,
    parents_keys: Option<Arc<[KeyId]>>,
    /// What children leave to the parent: payloads that its redelivery would need, and batches
    /// that it must wait for.
    bequest: Mutex<Ledger>,
}

/// The parent while it has children. Dropping this hands it their bequest.
pub(crate) struct Parent<'a> {
    pub(crate) exchange: &'a mut Exchange,
    pub(crate) family: Arc<Family>,
}

impl<'a> Parent<'a> {
    pub(crate) fn new(exchange: &'a mut Exchange, activity: &Arc<Activity>) -> Self {
        let parents_keys = exchange.ledger.keys_for_children();
        let family =
            Family { activity: Arc::clone(activity), parents_keys, bequest: Mutex::default() };
        Self { exchange, family: Arc::new(family) }
    }

    #[inline]
    pub(crate) fn child(&self, message: Message) -> Exchange {
        let mut child = self.exchange.child(message);
        if let Some(keys) = &self.family.parents_keys {
            child.ledger.debts().inherited = Some(Arc::clone(keys));
        }
        if let Some(transaction) = self.exchange.ledger.transaction() {
            child.ledger.debts().transaction = Some(Arc::clone(transaction));
        }
        child
    }
}

impl Drop for Parent<'_> {
    fn drop(&mut self) {
        self.exchange.ledger.inherit(&mut self.family.bequest.lock());
    }
}

impl Family {
    /// Runs a child and settles its keys. A child that a policy has handled is a success.
    #[inline]
    pub(crate) async fn run(&self, steps: &Boxed, child: &mut Exchange) -> StepResult {
        let mut unsettled = Unsettled::new(child, None, &self.activity);
        let result = contain_panic(steps.start(unsettled.exchange)).await;
        if result.is_ok() && !unsettled.exchange.is_handled() {
            self.bequeath(unsettled.exchange);
        } else {
            // It is in its batches whatever came after, and the parent may yet succeed.
            self.bequest.lock().inherit_batches(&mut unsettled.exchange.ledger);
        }
        unsettled.finish(result).await
    }

    fn bequeath(&self, child: &mut Exchange) {
        if !child.ledger.has_bequest() {
            return;
        }
        child.ledger.show_keys_to_twins();
        let debts = child.ledger.debts();
        if let [only] = debts.batches.as_slice() {
            only.adopt(&mut debts.keys);
        }
        if !debts.batches.is_empty() && !debts.keys.is_empty() {
            let (batches, mut keys) = (debts.batches.clone(), std::mem::take(&mut debts.keys));
            let work = Work::begin(Arc::clone(&self.activity));
            tokio::spawn(async move {
                let fate = await_batches(&batches).await;
                crate::exchange::settle_keys(&mut keys, matches!(fate, Fate::Succeeded)).await;
                drop(work);
            });
        }
        self.bequest.lock().inherit(&mut child.ledger);
    }
}
