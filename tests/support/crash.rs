//! Receiver processes on one queue and one store, while things are killed.

use std::collections::HashSet;
use std::fmt;

use camel_runtime::prelude::*;

use crate::servers::{Broker, Kind, eventually};
use crate::{Worker, crash_test_size, ids_with_duplicates, text};

const THREADS: usize = 10;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill(usize),
    Terminate(usize),
    /// A third receiver joins, or else leaves.
    Rescale,
    RestartStore,
    RestartBroker,
}

impl Fault {
    pub fn of_every_kind() -> Vec<Self> {
        let mut random = fastrand::Rng::with_seed(2026);
        let kills = (0..crash_test_size().1).map(|_| Self::Kill(random.usize(..2)));
        let mut all: Vec<Self> = kills
            .chain([Self::RestartStore, Self::RestartBroker, Self::Rescale, Self::Rescale])
            .collect();
        random.shuffle(&mut all);
        all
    }

    /// The most exchanges that it can catch between their send and their confirmation.
    fn in_flight(self) -> usize {
        match self {
            Self::Kill(_) => THREADS,
            Self::Terminate(_) | Self::Rescale => 0,
            Self::RestartStore | Self::RestartBroker => 3 * THREADS,
        }
    }
}

pub struct System<'a, K> {
    pub broker: &'a Broker<K>,
    /// Starts a process that moves messages from `in` to `out`.
    pub receiver: &'a dyn Fn() -> Worker,
    /// How many consumers the broker sees for each.
    pub consumers_each: usize,
    pub restart_store: &'a mut dyn FnMut(),
}

pub struct Damage {
    pub distinct: usize,
    pub lost: usize,
    pub repeated: usize,
    pub in_flight: usize,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { distinct, lost, repeated, in_flight } = self;
        write!(
            f,
            "of {distinct} distinct, {lost} lost and {repeated} repeated; at most {in_flight} were in flight"
        )
    }
}

impl<K: Kind> System<'_, K> {
    async fn suffer(&mut self, fault: Fault, receivers: &mut Vec<Worker>) {
        match fault {
            Fault::Kill(index) => drop(receivers[index].kill()),
            Fault::Terminate(index) => receivers[index].terminate().await,
            Fault::Rescale if receivers.len() == 2 => receivers.push((self.receiver)()),
            Fault::Rescale => receivers.remove(2).terminate().await,
            Fault::RestartStore => (self.restart_store)(),
            Fault::RestartBroker => {
                self.broker.kill();
                self.broker.revive();
            }
        }
        if let Fault::Kill(index) | Fault::Terminate(index) = fault {
            self.until_read_by(receivers.len() - 1).await;
            receivers[index] = (self.receiver)();
        }
        self.until_read_by(receivers.len()).await;
    }

    async fn until_read_by(&self, receivers: usize) {
        self.broker.until_read_by("in", receivers * self.consumers_each).await;
    }

    /// Waits while it gets shorter, and says how long it is.
    async fn until_shorter_than(&self, limit: usize) -> usize {
        let mut left = self.broker.ask("count", "in");
        while left >= limit {
            eventually("it got further", async || self.broker.ask("count", "in") < left).await;
            left = self.broker.ask("count", "in");
        }
        left
    }

    pub async fn run(mut self, faults: &[Fault]) -> Damage {
        let (broker, mut random) = (self.broker, fastrand::Rng::with_seed(2026));
        for queue in ["in 6", "out", "dead"] {
            broker.ask("create", queue);
        }
        let (ids, distinct) = ids_with_duplicates(crash_test_size().0);
        let mut receivers = vec![(self.receiver)(), (self.receiver)()];
        self.until_read_by(2).await;

        // Each fault has a stretch of messages, so that none comes after the work is over.
        let (length, mut under_load) = (ids.len().div_ceil(faults.len()), 0);
        for (stretch, fault) in ids.chunks(length).zip(faults) {
            broker.send("in", stretch.iter().copied().map(Message::new)).await;
            under_load += usize::from(
                self.until_shorter_than(length / 2 + random.usize(..length / 2)).await > 0,
            );
            self.suffer(*fault, &mut receivers).await;
        }
        assert!(under_load * 2 >= faults.len(), "only {under_load} faults came under load");
        self.until_shorter_than(1).await;
        for receiver in &mut receivers {
            receiver.terminate().await;
        }

        let arrived: Vec<String> = broker.drain("out").await.iter().map(text).collect();
        let unique: HashSet<&String> = arrived.iter().collect();
        let lost = (0..distinct).filter(|id| !unique.contains(&id.to_string())).count();
        Damage {
            distinct,
            lost,
            repeated: arrived.len() - unique.len(),
            in_flight: faults.iter().map(|fault| fault.in_flight()).sum(),
        }
    }
}
