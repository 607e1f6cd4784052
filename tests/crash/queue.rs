//! Receiver processes on one queue and one Redis, while things are killed.

use std::collections::HashSet;

use camel_runtime::prelude::*;
use support::servers::{ArtemisKind, Broker, KafkaKind, Kind, RabbitmqKind, Redis, eventually};
use support::{Worker, crash_test_size, ids_with_duplicates, or_skip, text, worker};

const THREADS: usize = 10;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill(usize),
    Terminate(usize),
    /// A third receiver joins, or else leaves.
    Rescale,
    RestartRedis,
    RestartBroker,
}

impl Fault {
    /// The most exchanges that it can catch between their send and their confirmation.
    fn in_flight(self) -> usize {
        match self {
            Self::Kill(_) => THREADS,
            Self::Terminate(_) | Self::Rescale => 0,
            Self::RestartRedis | Self::RestartBroker => 3 * THREADS,
        }
    }
}

struct System<K> {
    receivers: Vec<Worker>,
    broker: Broker<K>,
    redis: Redis,
}

impl<K: Kind> System<K> {
    fn receiver(&self) -> Worker {
        worker!(K::NAME, self.broker.url(), self.redis.url())
    }

    fn keys(&self) -> usize {
        self.redis.ask("DBSIZE")
    }

    async fn suffer(&mut self, fault: Fault) {
        match fault {
            Fault::Kill(index) => drop(self.receivers[index].kill()),
            Fault::Terminate(index) => self.receivers[index].terminate().await,
            Fault::Rescale if self.receivers.len() == 2 => self.receivers.push(self.receiver()),
            Fault::Rescale => self.receivers.remove(2).terminate().await,
            Fault::RestartRedis => {
                self.redis.kill();
                self.redis.revive();
                eventually("Redis had loaded", async || {
                    self.redis.try_ask::<usize>("DBSIZE").is_ok()
                })
                .await;
            }
            Fault::RestartBroker => {
                self.broker.kill();
                self.broker.revive();
            }
        }
        if let Fault::Kill(index) | Fault::Terminate(index) = fault {
            self.broker.until_read_by("in", self.receivers.len() - 1).await;
            self.receivers[index] = self.receiver();
        }
        self.broker.until_read_by("in", self.receivers.len()).await;
    }
}

async fn run<K: Kind>(plan: impl FnOnce(&mut fastrand::Rng) -> Vec<Fault>) {
    let mut random = fastrand::Rng::with_seed(2026);
    let mut system = System::<K> {
        receivers: Vec::new(),
        broker: or_skip!(Broker::start()),
        redis: or_skip!(Redis::durable()),
    };
    for queue in ["in 6", "out", "dead"] {
        system.broker.ask("create", queue);
    }
    let (ids, distinct) = ids_with_duplicates(crash_test_size().0);
    let mut faults = plan(&mut random);
    random.shuffle(&mut faults);

    system.receivers = vec![system.receiver(), system.receiver()];
    system.broker.until_read_by("in", 2).await;
    // Each fault has a stretch of messages, so that none comes after the work is over.
    let mut under_load = 0;
    for (index, stretch) in ids.chunks(ids.len().div_ceil(faults.len().max(1))).enumerate() {
        system.broker.send("in", stretch.iter().copied().map(Message::new)).await;
        let Some(fault) = faults.get(index) else { continue };
        let last = stretch.iter().max().unwrap();
        let moment = last.saturating_sub(stretch.len() / 3 + random.usize(..stretch.len() / 3));
        eventually("it got further", async || system.keys() >= moment).await;
        under_load += usize::from(system.keys() < *last);
        system.suffer(*fault).await;
    }
    assert!(under_load * 2 >= faults.len(), "only {under_load} faults came under load");
    let mut left = usize::MAX;
    while left > 0 {
        eventually("it got further", async || system.broker.ask("count", "in") < left).await;
        left = system.broker.ask("count", "in");
    }
    for receiver in &mut system.receivers {
        receiver.terminate().await;
    }

    let arrived: Vec<String> = system.broker.drain("out").await.iter().map(text).collect();
    let unique: HashSet<&String> = arrived.iter().collect();
    let lost = (0..distinct).filter(|id| !unique.contains(&id.to_string())).count();
    let (repeated, allowed) =
        (arrived.len() - unique.len(), faults.iter().map(|fault| fault.in_flight()).sum());
    let keys: Vec<String> = (0..distinct).map(|id| format!("camel:crash:key:{id}")).collect();
    let states: Vec<Option<String>> = system.redis.ask(&format!("MGET {}", keys.join(" ")));
    let not_done = states.iter().filter(|state| state.as_deref() != Some("1:done")).count();
    println!(
        "{}: {} messages, {distinct} distinct, {} faults, {under_load} under load: {lost} lost, {repeated} repeated of at most {allowed}, {not_done} keys not done",
        K::NAME,
        ids.len(),
        faults.len()
    );
    assert_eq!((lost, not_done, system.broker.ask("count", "dead")), (0, 0, 0));
    assert!(repeated <= allowed);
}

macro_rules! on {
    ($($broker:ident: $kind:ty),+) => {$(
        mod $broker {
            use super::*;

            #[tokio::test]
            async fn sigterm_and_rescaling_under_load_lose_and_repeat_nothing() {
                run::<$kind>(|_| vec![Fault::Terminate(0), Fault::Terminate(1), Fault::Rescale, Fault::Rescale]).await;
            }

            #[tokio::test]
            async fn kills_and_restarts_lose_nothing_and_repeat_only_what_was_in_flight() {
                run::<$kind>(every_fault).await;
            }
        }
    )+};
}
on!(jms: ArtemisKind, kafka: KafkaKind, rabbitmq: RabbitmqKind);

fn every_fault(random: &mut fastrand::Rng) -> Vec<Fault> {
    let kills = (0..crash_test_size().1).map(|_| Fault::Kill(random.usize(..2)));
    kills
        .chain([Fault::RestartRedis, Fault::RestartBroker, Fault::Rescale, Fault::Rescale])
        .collect()
}
