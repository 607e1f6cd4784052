//! A sink that records what it gets, and a source that is one partition.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use camel_runtime::__private::{Overlap, PartitionOrder, SendTurn};
use camel_runtime::prelude::*;
use camel_runtime::{AckMode, Acknowledgement, HandBack, Intake, Sink, Source};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::sleep;

use crate::body;

const ROUND_TRIP: Duration = Duration::from_millis(10);

/// For each sink, the number and the body of each message that it has had.
pub type Arrivals = Arc<Mutex<BTreeMap<u32, Vec<(u32, String)>>>>;

pub fn number_of(exchange: &Exchange) -> u32 {
    exchange.input.headers.parse("number").unwrap()
}

pub struct Recorder {
    arrivals: Arrivals,
    sink: u32,
    refuses: Mutex<Option<u32>>,
    fails_once: bool,
    /// The last round in which an overlapping send failed.
    failed_round: Mutex<Option<u64>>,
}

impl Recorder {
    pub fn new(arrivals: &Arrivals, sink: u32, refuses: Option<u32>, fails_once: bool) -> Self {
        let arrivals = Arc::clone(arrivals);
        Self { arrivals, sink, refuses: refuses.into(), fails_once, failed_round: Mutex::default() }
    }

    fn take(&self, exchange: &Exchange) -> bool {
        let number = number_of(exchange);
        let takes = *self.refuses.lock() != Some(number);
        if takes {
            self.arrivals.lock().entry(self.sink).or_default().push((number, body::of(exchange)));
        }
        takes
    }
}

impl Sink for Recorder {
    const OVERLAP: Overlap = Overlap::Gapless;

    fn uri(&self) -> String {
        format!("sink:{}", self.sink)
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        sleep(ROUND_TRIP).await;
        if self.take(exchange) {
            return Ok(());
        }
        self.refuses.lock().take_if(|_| self.fails_once);
        Err("refused".into())
    }

    async fn send_in_order(&self, exchange: &Exchange, turn: SendTurn<'_>) -> bool {
        let arrives = *self.failed_round.lock() != Some(turn.round()) && self.take(exchange);
        if !arrives {
            *self.failed_round.lock() = Some(turn.round());
        }
        turn.pass();
        sleep(ROUND_TRIP).await;
        arrives
    }
}

pub struct Partition {
    pub messages: Vec<Message>,
    /// Notified once every message has been acknowledged.
    pub drained: Arc<Notify>,
}

impl Source for Partition {
    fn uri(&self) -> String {
        "partition".to_owned()
    }

    fn ack_mode(&self) -> Option<AckMode> {
        Some(AckMode::Manual)
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        let mut left: Vec<(u64, Message)> = (0..).zip(self.messages.clone()).collect();
        while !left.is_empty() {
            let run = PartitionOrder::default();
            let mut delivered = Vec::new();
            for (serial, message) in std::mem::take(&mut left) {
                let (acknowledged, answer) = oneshot::channel();
                let receipt = Receipt { order: run.at(serial), acknowledged };
                intake.deliver(message.clone(), receipt).await?;
                delivered.push((serial, message, answer));
            }
            for (serial, message, answer) in delivered {
                left.extend(answer.await.is_err().then_some((serial, message)));
            }
        }
        self.drained.notify_one();
        intake.stopping().await;
        Ok(())
    }
}

struct Receipt {
    order: PartitionOrder,
    acknowledged: oneshot::Sender<()>,
}

#[async_trait]
impl Acknowledgement for Receipt {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        _ = self.acknowledged.send(());
        Ok(())
    }

    async fn hand_back(self: Box<Self>, _: HandBack) -> Result<(), BoxError> {
        self.order.fail();
        Ok(())
    }

    fn order(&self) -> Option<PartitionOrder> {
        Some(self.order.clone())
    }

    fn is_withdrawn(&self) -> bool {
        self.order.is_behind_failure()
    }
}
