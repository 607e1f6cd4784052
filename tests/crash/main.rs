//! Two receiver processes on one queue and one Redis, while things are killed.
//!
//! `CRASH_TEST=full` runs it at 50,000 messages and 20 kills.

use std::collections::HashSet;
use std::process::{Child, Command, Stdio};

use camel_runtime::prelude::*;
use support::servers::{Artemis, Redis, eventually};
use support::{or_skip, text};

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

/// How many messages, and how many kills.
fn size() -> (usize, usize) {
    if std::env::var("CRASH_TEST").as_deref() == Ok("full") { (50_000, 20) } else { (5_000, 5) }
}

struct System {
    receivers: Vec<Child>,
    broker: Artemis,
    redis: Redis,
}

impl System {
    fn receiver(&self) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_receiver"));
        command
            .args([self.broker.url(), self.redis.url()])
            .stdin(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    }

    async fn until_both_receive(&self) {
        eventually("both were receiving", async || self.broker.ask("consumers", "in") == 2).await;
    }

    async fn terminate(&mut self, index: usize) {
        let receiver = &mut self.receivers[index];
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -TERM {}", receiver.id())])
                .status()
                .unwrap()
                .success()
        );
        eventually("it ended", async || receiver.try_wait().unwrap().is_some()).await;
        assert!(receiver.wait().unwrap().success());
    }

    async fn suffer(&mut self, fault: Fault) {
        match fault {
            Fault::Kill(index) => {
                self.receivers[index].kill().unwrap();
                self.receivers[index].wait().unwrap();
            }
            Fault::Terminate(index) => self.terminate(index).await,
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

/// Seven in ten are distinct. Half of the copies come straight after their original, as twins.
fn ids(count: usize, random: &mut fastrand::Rng) -> (Vec<usize>, usize) {
    let distinct = count * 7 / 10;
    let mut placed: Vec<(usize, usize)> = (0..distinct).map(|id| (id, id)).collect();
    for _ in distinct..count {
        let id = random.usize(..distinct);
        placed.push((if random.bool() { id } else { random.usize(id..distinct) }, id));
    }
    placed.sort_unstable();
    (placed.into_iter().map(|(_, id)| id).collect(), distinct)
}

async fn run(plan: impl FnOnce(&mut fastrand::Rng) -> Vec<Fault>) {
    let mut random = fastrand::Rng::with_seed(2026);
    let mut system = System {
        receivers: Vec::new(),
        broker: or_skip!(Artemis::start()),
        redis: or_skip!(Redis::durable()),
    };
    let (ids, distinct) = ids(size().0, &mut random);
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
    for index in 0..2 {
        system.terminate(index).await;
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
        (0..size().1).map(|_| Fault::Kill(random.usize(..2))).collect::<Vec<_>>()
    };
    run(|random| [kills(random), vec![Fault::RestartRedis, Fault::RestartBroker]].concat()).await;
}
