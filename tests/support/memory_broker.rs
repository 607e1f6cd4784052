use std::collections::VecDeque;
use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{Acknowledgement, HandBack, Intake, Source};
use tokio::sync::watch;

const REDELIVERY_DELAY: Duration = Duration::from_millis(10);

/// A source that redelivers. A message that is handed back goes to the end of its queue.
#[derive(Clone, Default)]
pub struct MemoryBroker(watch::Sender<State>);

#[derive(Default)]
struct State {
    waiting: VecDeque<Message>,
    unsettled: usize,
    /// Deliveries from before the latest rebalance are withdrawn.
    rebalances: usize,
    acknowledged: Vec<Message>,
    handed_back: Vec<(Message, HandBack)>,
}

impl MemoryBroker {
    pub fn publish(&self, message: Message) {
        self.0.send_modify(|state| {
            state.unsettled += 1;
            state.waiting.push_back(message);
        });
    }

    pub fn rebalance(&self) {
        self.0.send_modify(|state| state.rebalances += 1);
    }

    /// Waits until every message has been acknowledged. Use it with paused time.
    pub async fn drained(&self) {
        let mut state = self.0.subscribe();
        let drained = state.wait_for(|state| state.unsettled == 0);
        let in_time = tokio::time::timeout(Duration::from_secs(20), drained).await.is_ok();
        assert!(in_time, "some messages are never acknowledged");
    }

    pub fn acknowledged(&self) -> Vec<String> {
        crate::texts(&self.0.borrow().acknowledged)
    }

    /// The body of each message that was handed back, and whether that counted as an attempt.
    pub fn handed_back(&self) -> Vec<(String, bool)> {
        let describe = |(message, reason): &(Message, HandBack)| {
            (crate::text(message), reason.counts_as_attempt())
        };
        self.0.borrow().handed_back.iter().map(describe).collect()
    }
}

impl Source for MemoryBroker {
    fn uri(&self) -> String {
        "broker:in".to_owned()
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        let mut changes = self.0.subscribe();
        loop {
            changes.wait_for(|state| !state.waiting.is_empty()).await?;
            let mut next = None;
            self.0.send_modify(|state| next = state.waiting.pop_front());
            let Some(message) = next else { continue };
            let delivery = Delivery {
                broker: self.clone(),
                message: message.clone(),
                rebalances: self.0.borrow().rebalances,
            };
            if intake.deliver(message, delivery).await.is_err() {
                return std::future::pending().await;
            }
        }
    }
}

struct Delivery {
    broker: MemoryBroker,
    message: Message,
    rebalances: usize,
}

#[async_trait]
impl Acknowledgement for Delivery {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        self.broker.0.send_modify(|state| {
            state.unsettled -= 1;
            state.acknowledged.push(self.message.clone());
        });
        Ok(())
    }

    fn is_withdrawn(&self) -> bool {
        self.broker.0.borrow().rebalances != self.rebalances
    }

    async fn hand_back(self: Box<Self>, reason: HandBack) -> Result<(), BoxError> {
        let Self { broker, message, .. } = *self;
        broker.0.send_modify(|state| state.handed_back.push((message.clone(), reason)));
        tokio::spawn(async move {
            tokio::time::sleep(REDELIVERY_DELAY).await;
            broker.0.send_modify(|state| state.waiting.push_back(message));
        });
        Ok(())
    }
}
