//! The store of claim-check payloads that the workers share.

use std::collections::BTreeMap;

use camel_runtime::{CamelError, ClaimCheckRepository, Message, async_trait};

use super::Link;
use crate::faults::{Failure, Site};
use crate::history::{Event, PayloadCall};
use crate::scenario::Scenario;

#[derive(Default)]
pub struct Payloads {
    values: BTreeMap<String, Message>,
    stacks: BTreeMap<String, Vec<Message>>,
}

impl Payloads {
    pub fn new(scenario: &Scenario) -> Self {
        let tickets = (0..scenario.inputs.len()).filter(|_| scenario.inputs_are_tickets);
        let stored = |input| (scenario.body(input), Message::new(scenario.payload(input)));
        Self { values: tickets.map(stored).collect(), ..Self::default() }
    }
}

#[derive(Debug)]
pub struct PayloadStore(pub Link);

impl PayloadStore {
    /// `work` returns its answer, and what to record.
    async fn call<T>(
        &self,
        site: Site,
        work: impl FnOnce(&mut Payloads) -> (T, Option<Event>),
    ) -> Result<T, Failure> {
        let world = &self.0.world;
        let work = || {
            let (answer, event) = work(&mut world.state.lock().payloads);
            if let Some(event) = event {
                self.0.record(event);
            }
            answer
        };
        self.0.call(site, world.scenario.store_millis, work).await
    }

    /// A call that stores or takes a payload. It records whether the runtime got a clear answer.
    async fn change<T>(
        &self,
        site: Site,
        key: &str,
        call: PayloadCall,
        work: impl FnOnce(&mut Payloads) -> (T, Option<Event>),
    ) -> Result<T, CamelError> {
        self.0.record(Event::PayloadCall { key: key.to_owned(), call });
        let answer = self.call(site, work).await;
        let refused = matches!(answer, Err(Failure::ConnectionRefused));
        if answer.is_ok() || refused {
            self.0.record(Event::PayloadAnswer { key: key.to_owned(), call, refused });
        }
        answer.map_err(Failure::of_store)
    }

    async fn take(
        &self,
        key: &str,
        take: impl FnOnce(&mut Payloads) -> Option<Message>,
    ) -> Result<Message, CamelError> {
        let taken = Event::PayloadTaken { key: key.to_owned() };
        let work = |payloads: &mut Payloads| found(key, take(payloads), taken);
        self.change(Site::RestorePayload, key, PayloadCall::Take, work).await?
    }
}

fn found(
    key: &str,
    payload: Option<Message>,
    event: Event,
) -> (Result<Message, CamelError>, Option<Event>) {
    match payload {
        Some(payload) => (Ok(payload), Some(event)),
        None => (
            Err(CamelError::RouteError("there is no such payload".to_owned())),
            Some(Event::PayloadMissing { key: key.to_owned() }),
        ),
    }
}

#[async_trait]
impl ClaimCheckRepository for PayloadStore {
    fn name(&self) -> &'static str {
        "payloads"
    }

    async fn set(&self, key: &str, payload: Message) -> Result<(), CamelError> {
        let set = |payloads: &mut Payloads| {
            payloads.values.insert(key.to_owned(), payload);
            ((), Some(Event::PayloadStored { key: key.to_owned() }))
        };
        self.change(Site::StorePayload, key, PayloadCall::Set, set).await
    }

    async fn push(&self, key: &str, payload: Message) -> Result<(), CamelError> {
        let push = |payloads: &mut Payloads| {
            payloads.stacks.entry(key.to_owned()).or_default().push(payload);
            ((), Some(Event::PayloadStored { key: key.to_owned() }))
        };
        self.change(Site::StorePayload, key, PayloadCall::Push, push).await
    }

    async fn get(&self, key: &str) -> Result<Message, CamelError> {
        let read = Event::PayloadRead { key: key.to_owned() };
        let get = |payloads: &mut Payloads| found(key, payloads.values.get(key).cloned(), read);
        self.call(Site::RestorePayload, get).await.map_err(Failure::of_store)?
    }

    async fn get_and_remove(&self, key: &str) -> Result<Message, CamelError> {
        self.take(key, |payloads| payloads.values.remove(key)).await
    }

    async fn pop(&self, key: &str) -> Result<Message, CamelError> {
        self.take(key, |payloads| payloads.stacks.get_mut(key)?.pop()).await
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        let remove = |payloads: &mut Payloads| {
            ((), payloads.values.remove(key).map(|_| Event::PayloadRemoved { key: key.to_owned() }))
        };
        self.call(Site::RemovePayload, remove).await.map_err(Failure::of_store)
    }
}
