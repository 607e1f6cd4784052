//! The source of the inputs, which delivers each until it is acknowledged.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use camel_runtime::__private::{PartitionOrder, ReplyTo};
use camel_runtime::{
    AckMode, Acknowledgement, BoxError, CamelError, Exchange, HandBack, Intake, Message, Source,
    async_trait,
};
use tokio::time::{timeout, timeout_at};

use super::{Link, World};
use crate::faults::{Effect, Failure, OUTAGE, Site};
use crate::history::{Delivery, Event};
use crate::route::ENTRY;
use crate::scenario::Scenario;

/// An input is dropped after this many failures that count as attempts.
const MAX_ATTEMPTS: u32 = 3;
const MAX_CALL_WAIT: Duration = Duration::from_secs(1);

pub struct Broker {
    inputs: Vec<Queued>,
    /// An ordered route gets the inputs strictly in order, and one worker at a time gets them. Any
    /// disorder is then the runtime's.
    keeps_order: bool,
    /// For a source that is a partition: the order of the inputs that are being delivered. Once one
    /// of them has come back, all must have before the next run begins.
    run: Option<PartitionOrder>,
}

struct Queued {
    state: InputState,
    deliveries: u32,
    failed_attempts: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum InputState {
    ReadyAt(u64),
    HeldBy(usize),
    Settled,
}

impl Broker {
    pub fn new(scenario: &Scenario) -> Self {
        let queued =
            |at| Queued { state: InputState::ReadyAt(at), deliveries: 0, failed_attempts: 0 };
        let route = &scenario.routes[ENTRY];
        Self {
            inputs: scenario.inputs.iter().map(|input| queued(input.arrives_at)).collect(),
            keeps_order: route.is_ordered() || route.reads_partition(),
            run: route.reads_partition().then(PartitionOrder::default),
        }
    }

    pub fn first_unsettled(&self) -> Option<usize> {
        self.inputs.iter().position(|input| input.state != InputState::Settled)
    }

    /// The next delivery for a worker, or else the time at which one is due, if that is known.
    fn take(&mut self, worker: usize, now: u64) -> Result<Delivery, Option<u64>> {
        let is_anothers =
            |input: &Queued| matches!(input.state, InputState::HeldBy(holder) if holder != worker);
        if self.keeps_order && self.inputs.iter().any(is_anothers) {
            return Err(None);
        }
        if let Some(run) = self.run.as_mut().filter(|run| run.at(u64::MAX).is_behind_failure()) {
            if self.inputs.iter().any(|input| matches!(input.state, InputState::HeldBy(_))) {
                return Err(None);
            }
            *run = PartitionOrder::default();
        }
        let mut ready = self.inputs.iter().enumerate().filter_map(|(index, input)| {
            if let InputState::ReadyAt(at) = input.state { Some((at, index)) } else { None }
        });
        let (at, index) = if self.keeps_order { ready.next() } else { ready.min() }.ok_or(None)?;
        if at > now {
            return Err(Some(at));
        }
        let input = &mut self.inputs[index];
        input.state = InputState::HeldBy(worker);
        input.deliveries += 1;
        Ok(Delivery { input: index, attempt: input.deliveries })
    }

    fn order_of(&self, delivery: Delivery) -> Option<PartitionOrder> {
        self.run.as_ref().map(|run| run.at(delivery.input as u64))
    }

    /// The input, unless the delivery has ended.
    fn held(&mut self, delivery: Delivery) -> Option<&mut Queued> {
        let input = &mut self.inputs[delivery.input];
        (matches!(input.state, InputState::HeldBy(_)) && input.deliveries == delivery.attempt)
            .then_some(input)
    }
}

impl Queued {
    /// The wait grows, and differs between inputs, so that two which collide do not do so for ever.
    fn requeue(&mut self, delivery: Delivery, now: u64) {
        let spread = (delivery.input as u64 * 37 + u64::from(delivery.attempt) * 11) % 16;
        self.state = InputState::ReadyAt(now + ((8 + spread) << delivery.attempt.min(6)));
    }
}

impl World {
    /// Takes back all that a worker holds, as a broker does when a connection ends.
    pub fn reclaim_inputs_of(&self, worker: usize) {
        for input in 0..self.scenario.inputs.len() {
            let held = {
                let queued = &self.state.lock().broker.inputs[input];
                (queued.state == InputState::HeldBy(worker)).then_some(queued.deliveries)
            };
            if let Some(attempt) = held {
                self.reclaim(worker, Delivery { input, attempt });
            }
        }
    }

    fn reclaim(&self, worker: usize, delivery: Delivery) {
        let mut state = self.state.lock();
        let now = state.now;
        let Some(input) = state.broker.held(delivery) else { return };
        input.requeue(delivery, now);
        state.broker.order_of(delivery).inspect(PartitionOrder::fail);
        drop(state);
        self.record(worker, Event::Reclaimed(delivery));
        self.broker_changed.notify_waiters();
    }
}

/// The delivery that an exchange, or the exchange that it is a part of, came from.
pub fn delivery_of(exchange: &Exchange) -> Option<Delivery> {
    let headers = &exchange.input.headers;
    Some(Delivery { input: headers.parse("input").ok()?, attempt: headers.parse("attempt").ok()? })
}

pub struct Inputs(pub Link);

impl Inputs {
    async fn next(&self) -> Receipt {
        let Link { world, worker, .. } = &self.0;
        loop {
            let changed = world.broker_changed.notified();
            let taken = world.state.lock().broker.take(*worker, self.0.now());
            match taken {
                Ok(delivery) => {
                    self.0.record(Event::Delivered(delivery));
                    let order = world.state.lock().broker.order_of(delivery);
                    return Receipt { link: self.0.clone(), delivery, order };
                }
                Err(Some(due)) => _ = timeout_at(self.0.instant(due), changed).await,
                Err(None) => changed.await,
            }
        }
    }

    fn message(&self, Delivery { input, attempt }: Delivery) -> Message {
        let scenario = &self.0.world.scenario;
        Message::new(scenario.body(input))
            .with_header("message", scenario.inputs[input].message)
            .with_header("account", scenario.inputs[input].account())
            .with_header("input", input)
            .with_header("attempt", attempt)
    }
}

impl Source for Inputs {
    fn uri(&self) -> String {
        "inputs".to_owned()
    }

    fn ack_mode(&self) -> Option<AckMode> {
        (!self.0.world.scenario.has_callers).then_some(AckMode::Manual)
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        loop {
            let receipt = tokio::select! {
                biased;
                () = intake.stopping() => return Ok(()),
                receipt = self.next() => receipt,
            };
            let message = self.message(receipt.delivery);
            if self.0.world.scenario.has_callers {
                tokio::spawn(call(intake.clone(), message, receipt));
            } else if intake.deliver(message, receipt).await.is_err() {
                return Ok(());
            }
        }
    }
}

/// A caller takes a success for an acknowledgement, and tries again after anything else.
async fn call(intake: Intake, message: Message, receipt: Receipt) {
    let link = &receipt.link;
    let calling = intake.call(message, MAX_CALL_WAIT);
    let answer = match link.next_fault(Site::Caller) {
        Some(Effect::HangsUp(millis)) => timeout(Duration::from_millis(millis), calling).await.ok(),
        _ => Some(calling.await),
    };
    match answer {
        Some(Ok(_)) => {
            link.record(Event::Acknowledging(receipt.delivery));
            receipt.settle();
        }
        Some(Err(_)) => receipt.give_back(true),
        None => {}
    }
}

struct Receipt {
    link: Link,
    delivery: Delivery,
    order: Option<PartitionOrder>,
}

impl Receipt {
    /// False if the broker has taken the message back.
    fn settle(&self) -> bool {
        let world = &self.link.world;
        let mut state = world.state.lock();
        let Some(input) = state.broker.held(self.delivery) else { return false };
        input.state = InputState::Settled;
        drop(state);
        self.link.record(Event::Acknowledged(self.delivery));
        world.broker_changed.notify_waiters();
        true
    }

    fn give_back(&self, counts_as_attempt: bool) {
        let world = &self.link.world;
        let mut state = world.state.lock();
        let Some(input) = state.broker.held(self.delivery) else { return };
        input.failed_attempts += u32::from(counts_as_attempt);
        let event = if input.failed_attempts < MAX_ATTEMPTS {
            input.requeue(self.delivery, self.link.now());
            self.order.iter().for_each(PartitionOrder::fail);
            Event::HandedBack(self.delivery)
        } else {
            input.state = InputState::Settled;
            Event::Dropped(self.delivery)
        };
        drop(state);
        self.link.record(event);
        world.broker_changed.notify_waiters();
    }
}

#[async_trait]
impl Acknowledgement for Receipt {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        self.link.record(Event::Acknowledging(self.delivery));
        let settled = self.link.call(Site::Acknowledge, 0, || self.settle()).await;
        if settled.map_err(Failure::of_step)? { Ok(()) } else { Err("it is too late".into()) }
    }

    fn order(&self) -> Option<PartitionOrder> {
        self.order.clone()
    }

    fn reply_to(&self) -> Option<Arc<dyn ReplyTo>> {
        Some(Arc::new(Requester(self.link.clone(), self.delivery)))
    }

    fn is_withdrawn(&self) -> bool {
        self.order.as_ref().is_some_and(PartitionOrder::is_behind_failure)
    }

    async fn hand_back(self: Box<Self>, reason: HandBack) -> Result<(), BoxError> {
        self.give_back(reason.counts_as_attempt());
        Ok(())
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        self.link.world.reclaim(self.link.worker, self.delivery);
    }
}

struct Requester(Link, Delivery);

impl ReplyTo for Requester {
    fn send(
        &self,
        _: Message,
    ) -> Pin<Box<dyn Future<Output = Result<(), CamelError>> + Send + '_>> {
        let Self(link, delivery) = self;
        Box::pin(async move {
            let millis = link.world.scenario.sink_millis;
            let sent = link.call(Site::Reply, millis, || link.record(Event::Replied(*delivery)));
            sent.await.map_err(|failure| match failure {
                Failure::InvalidMessage => CamelError::InvalidMessage("injected bad reply".into()),
                Failure::FailedAttempt => CamelError::Failed("injected failure".into()),
                _ => CamelError::unavailable("broker", OUTAGE),
            })
        })
    }
}
