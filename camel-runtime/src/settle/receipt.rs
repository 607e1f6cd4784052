//! The runtime's hold on a source's message, until it is acknowledged or handed back.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::engine::task::{BoxFuture, contain_panic, spawn_cleanup};
use crate::engine::window::PartitionOrder;
use crate::error::WithCauses;
use crate::exchange::ReplyTo;
use crate::telemetry::incidents::IncidentLog;
use crate::{Acknowledgement, BoxError, CamelError, HandBack};

/// Holds an [`Acknowledgement`], and hands its message back if it is dropped.
pub(crate) struct Receipt {
    handle: Option<Box<dyn Acknowledgement>>,
    commit: Option<BoxFuture<'static, bool>>,
    incidents: Arc<IncidentLog>,
}

impl Receipt {
    pub(crate) fn new(handle: Box<dyn Acknowledgement>, incidents: &Arc<IncidentLog>) -> Self {
        Self { handle: Some(handle), commit: None, incidents: Arc::clone(incidents) }
    }

    pub(crate) fn is_withdrawn(&self) -> bool {
        self.handle.as_ref().is_some_and(|handle| handle.is_withdrawn())
    }

    pub(crate) fn order(&self) -> Option<PartitionOrder> {
        self.handle.as_ref()?.order()
    }

    pub(crate) fn hold_sends(&mut self) -> Option<Arc<dyn Any + Send + Sync>> {
        self.handle.as_mut()?.hold_sends()
    }

    pub(super) fn reply_to(&self) -> Option<Arc<dyn ReplyTo>> {
        self.handle.as_ref()?.reply_to()
    }

    /// Acknowledges a message whose steps have yet to run. If it is a request, the result is a receipt
    /// that serves only to send the reply.
    pub(crate) async fn acknowledge_on_receipt(self) -> Option<Self> {
        let request = self.reply_to().map(|to| (to, Arc::clone(&self.incidents)));
        self.acknowledge().await;
        request.map(|(to, incidents)| Self::new(Box::new(AcknowledgedRequest(to)), &incidents))
    }

    pub(super) fn set_aside(&mut self) {
        self.handle.iter_mut().for_each(|handle| handle.set_aside());
    }

    /// Whether [`acknowledge`](Self::acknowledge) will now wait for a commit.
    pub(super) fn watch_commit(&mut self) -> bool {
        self.commit = self.handle.as_mut().and_then(|handle| handle.commit());
        self.commit.is_some()
    }

    /// True if the source accepted the acknowledgement.
    pub(crate) async fn acknowledge(mut self) -> bool {
        let Some(handle) = self.handle.take() else { return false };
        accepted(contain_panic(handle.acknowledge()).await, "acknowledge", &self.incidents)
            && match self.commit.take() {
                Some(commit) => commit.await,
                None => true,
            }
    }

    pub(crate) async fn hand_back(mut self, error: CamelError) {
        if let Some(handle) = self.handle.take() {
            hand_back(handle, error, &self.incidents).await;
        }
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        if let Some(handle) = self.handle.take() {
            let incidents = Arc::clone(&self.incidents);
            spawn_cleanup(
                async move { hand_back(handle, CamelError::Cancelled, &incidents).await },
            );
        }
    }
}

async fn hand_back(handle: Box<dyn Acknowledgement>, error: CamelError, incidents: &IncidentLog) {
    accepted(contain_panic(handle.hand_back(HandBack(error))).await, "hand back", incidents);
}

fn accepted(answer: Result<(), BoxError>, action: &str, incidents: &IncidentLog) -> bool {
    let Err(error) = answer else { return true };
    incidents.record(
        |count| &mut count.failed_acknowledgements,
        format_args!(
            "cannot {action} a message, so its source may deliver it again: {}",
            WithCauses(&*error)
        ),
    );
    false
}

/// The handle of a request that its source has already forgotten.
struct AcknowledgedRequest(Arc<dyn ReplyTo>);

#[async_trait]
impl Acknowledgement for AcknowledgedRequest {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        Ok(())
    }

    async fn hand_back(self: Box<Self>, _: HandBack) -> Result<(), BoxError> {
        Ok(())
    }

    fn reply_to(&self) -> Option<Arc<dyn ReplyTo>> {
        Some(Arc::clone(&self.0))
    }
}

/// A receipt for a message that may be tried again before its source hears of a failure.
pub(crate) struct KeptReceipt {
    receipt: Arc<Mutex<Receipt>>,
}

/// Passes on everything but a hand-back.
struct Attempt(Arc<Mutex<Receipt>>);

impl KeptReceipt {
    pub(crate) fn new(receipt: Receipt) -> Self {
        Self { receipt: Arc::new(Mutex::new(receipt)) }
    }

    pub(crate) fn is_withdrawn(&self) -> bool {
        self.receipt.lock().is_withdrawn()
    }

    /// The receipt for one attempt. If that fails, the message is still here.
    pub(crate) fn lend(&self) -> Receipt {
        Receipt::new(Box::new(Attempt(Arc::clone(&self.receipt))), &self.receipt.lock().incidents)
    }

    pub(crate) async fn hand_back(self, error: CamelError) {
        let receipt = {
            let mut kept = self.receipt.lock();
            kept.handle.take().map(|handle| Receipt::new(handle, &kept.incidents))
        };
        if let Some(receipt) = receipt {
            receipt.hand_back(error).await;
        }
    }
}

#[async_trait]
impl Acknowledgement for Attempt {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        let handle = self.0.lock().handle.take();
        match handle {
            Some(handle) => handle.acknowledge().await,
            None => Ok(()),
        }
    }

    async fn hand_back(self: Box<Self>, _: HandBack) -> Result<(), BoxError> {
        Ok(())
    }

    fn set_aside(&mut self) {
        self.0.lock().set_aside();
    }

    fn hold_sends(&mut self) -> Option<Arc<dyn Any + Send + Sync>> {
        self.0.lock().hold_sends()
    }

    fn reply_to(&self) -> Option<Arc<dyn ReplyTo>> {
        self.0.lock().reply_to()
    }

    fn commit(&mut self) -> Option<BoxFuture<'static, bool>> {
        self.0.lock().handle.as_mut()?.commit()
    }
}
