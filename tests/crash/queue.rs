//! Two receiver processes on one queue and one Redis, while things are killed.

use std::collections::HashSet;

use camel_runtime::prelude::*;
use support::servers::{Artemis, Redis, eventually};
use support::{Worker, crash_test_size, ids_with_duplicates, or_skip, text, worker};

const THREADS: usize = 10;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill(usize),
    Terminate(usize),
    RestartRedis,
    RestartBroker,
}

impl Fault {
    /// The most exchanges that it can catch between their send and their confirmation.
    fn in_flight(self) -> usize {
        match self {
            Self::Kill(_) => THREADS,
            Self::Terminate(_) => 0,
            Self::RestartRedis | Self::RestartBroker => 2 * THREADS,
        }
    }
}

struct System {
    receivers: Vec<Worker>,
    broker: Artemis,
    redis: Redis,
}

impl System {
    fn receiver(&self) -> Worker {
        worker!("receive", self.broker.url(), self.redis.url())
    }

    async fn until_both_receive(&self) {
        eventually("both were receiving", async || self.broker.ask("consumers", "in") == 2).await;
    }

    async fn suffer(&mut self, fault: Fault) {
        match fault {
            Fault::Kill(index) => drop(self.receivers[index].kill()),
            Fault::Terminate(index) => self.receivers[index].terminate().await,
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
            eventually("the broker noticed", async || self.broker.ask("consumers", "in") == 1)
                .await;
            self.receivers[index] = self.receiver();
        }
        self.until_both_receive().await;
    }
}

async fn run(plan: impl FnOnce(&mut fastrand::Rng) -> Vec<Fault>) {
    let mut random = fastrand::Rng::with_seed(2026);
    let mut system = System {
        receivers: Vec::new(),
        broker: or_skip!(Artemis::start()),
        redis: or_skip!(Redis::durable()),
    };
    let (ids, distinct) = ids_with_duplicates(crash_test_size().0);
    system.broker.send("in", ids.iter().copied().map(Message::new)).await;
    let mut faults = plan(&mut random);
    random.shuffle(&mut faults);

    system.receivers = vec![system.receiver(), system.receiver()];
    system.until_both_receive().await;
    let stretch = distinct * 7 / 10 / faults.len().max(1);
    for (index, fault) in faults.iter().enumerate() {
        let moment = index * stretch + random.usize(1..stretch);
        eventually("it got further", async || system.redis.ask::<usize>("DBSIZE") >= moment).await;
        assert!(system.broker.ask("count", "in") > 0, "the work ended before {fault:?}");
        system.suffer(*fault).await;
    }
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
        "{} messages, {distinct} distinct, {} faults: {lost} lost, {repeated} repeated of at most {allowed}, {not_done} keys not done",
        ids.len(),
        faults.len()
    );
    assert_eq!((lost, not_done, system.broker.ask("count", "dead")), (0, 0, 0));
    assert!(repeated <= allowed);
}

#[tokio::test]
async fn with_no_faults_nothing_is_lost_or_repeated() {
    run(|_| Vec::new()).await;
}

#[tokio::test]
async fn sigterm_under_load_loses_and_repeats_nothing() {
    run(|_| [0, 1, 0, 1].map(Fault::Terminate).into()).await;
}

#[tokio::test]
async fn kills_and_restarts_lose_nothing_and_repeat_only_what_was_in_flight() {
    let kills = |random: &mut fastrand::Rng| {
        (0..crash_test_size().1).map(|_| Fault::Kill(random.usize(..2))).collect::<Vec<_>>()
    };
    run(|random| [kills(random), vec![Fault::RestartRedis, Fault::RestartBroker]].concat()).await;
}
