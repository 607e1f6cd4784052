//! The world around the workers: a broker, stores and sinks, which fail as the scenario says and
//! record all that they see.

pub mod broker;
pub mod keys;
pub mod payloads;
pub mod steps;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::faults::{Effect, Failure, Site};
use crate::history::{Event, Record};
use crate::scenario::Scenario;

pub struct World {
    pub scenario: Scenario,
    pub state: Mutex<State>,
    /// Wakes the sources when an input may have become ready.
    broker_changed: Notify,
}

pub struct State {
    /// The time that every running worker has reached. Leases lapse by it, so that no worker sees
    /// one lapse before its holder's clock has got that far.
    pub now: u64,
    pub records: Vec<Record>,
    pub faults_are_over: bool,
    pub broker: broker::Broker,
    pub keys: keys::Keys,
    payloads: payloads::Payloads,
    calls: BTreeMap<Site, u32>,
    tickets_made: u32,
}

impl World {
    pub fn new(scenario: Scenario) -> Arc<Self> {
        let state = State {
            now: 0,
            records: Vec::new(),
            faults_are_over: false,
            broker: broker::Broker::new(&scenario),
            keys: keys::Keys::default(),
            payloads: payloads::Payloads::new(&scenario),
            calls: BTreeMap::new(),
            tickets_made: 0,
        };
        Arc::new(Self { scenario, state: Mutex::new(state), broker_changed: Notify::new() })
    }

    /// Records an event that no worker's task caused.
    pub fn record(&self, worker: usize, event: Event) {
        let mut state = self.state.lock();
        let at = state.now;
        state.records.push(Record { at, worker, event });
    }
}

/// One worker's connection to the world.
#[derive(Clone)]
pub struct Link {
    pub world: Arc<World>,
    pub worker: usize,
    /// The start of the run, by the worker's clock.
    epoch: Instant,
}

impl Link {
    /// Must be called on the worker's runtime, at the start of the run by its clock.
    pub fn new(world: &Arc<World>, worker: usize) -> Self {
        Self { world: Arc::clone(world), worker, epoch: Instant::now() }
    }

    pub fn now(&self) -> u64 {
        self.epoch.elapsed().as_millis().try_into().unwrap()
    }

    pub fn instant(&self, millis: u64) -> Instant {
        self.epoch + Duration::from_millis(millis)
    }

    pub fn record(&self, event: Event) {
        let record = Record { at: self.now(), worker: self.worker, event };
        self.world.state.lock().records.push(record);
    }

    pub fn new_ticket_serial(&self) -> u32 {
        let mut state = self.world.state.lock();
        state.tickets_made += 1;
        state.tickets_made
    }

    /// Counts a call, and returns the fault that hits it.
    fn next_fault(&self, site: Site) -> Option<Effect> {
        let mut state = self.world.state.lock();
        if state.faults_are_over {
            return None;
        }
        let calls = state.calls.entry(site).or_default();
        let fault = self.world.scenario.faults.iter().find(|fault| fault.hits(site, *calls));
        *calls += 1;
        drop(state);
        let effect = fault?.effect;
        self.record(Event::Fault { site, effect });
        Some(effect)
    }

    /// Makes a call that takes `millis`, and does `work` unless a fault prevents it.
    async fn call<T>(
        &self,
        site: Site,
        millis: u64,
        work: impl FnOnce() -> T,
    ) -> Result<T, Failure> {
        let fault = self.next_fault(site);
        pause(if let Some(Effect::Slow(slow)) = fault { slow } else { millis }).await;
        match fault {
            Some(Effect::Fails(failure)) => return Err(failure),
            // Unlike `panic!`, this prints nothing.
            Some(Effect::Panics) => std::panic::resume_unwind(Box::new("injected panic")),
            _ => {}
        }
        let answer = work();
        match fault {
            Some(Effect::LosesReply) => return Err(Failure::Outage),
            Some(Effect::SlowReply(slow)) => pause(slow).await,
            _ => {}
        }
        Ok(answer)
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "worker {}", self.worker)
    }
}

async fn pause(millis: u64) {
    if millis > 0 {
        sleep(Duration::from_millis(millis)).await;
    }
}
