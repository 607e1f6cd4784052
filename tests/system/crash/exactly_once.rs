//! From one Kafka topic to another with `exactly_once`, as a reader of committed records sees it.

use std::collections::HashSet;

use camel_runtime::prelude::*;
use support::servers::{Kafka, eventually};
use support::{Worker, or_skip, worker};

const PARTITIONS: usize = 6;
/// How many records each fault has to itself, so that none comes after the work is over.
const STRETCH: usize = 2000;

#[derive(Clone, Copy)]
enum Fault {
    /// One of the two members with a name is killed, and a process of that name takes its place.
    Kill(usize),
    /// A third member joins, which has no name.
    Join,
    Leave,
    /// Nothing takes its place, so only the broker can end its transaction.
    KillThird,
    /// SIGSTOP, until the group has dropped the member and another has done its work.
    Freeze(usize),
    RestartBroker,
}

#[derive(Debug, Default, PartialEq)]
struct Damage {
    lost: usize,
    repeated: usize,
    out_of_order: usize,
}

async fn copy_through(broker: &Kafka, faults: &[Fault], exactly_once: bool) -> Damage {
    for topic in [&format!("in {PARTITIONS}"), "out 3", "dead"] {
        broker.ask("create", topic);
    }
    let member = |name: &str| worker!("copy", broker.url(), name, exactly_once);
    let named = |index: usize| member(&format!("member-{index}"));
    let mut members: Vec<Worker> = vec![named(0), named(1)];
    let sender = broker.context();
    let producer = sender.producer(endpoint!("kafka:in?key=${body}")).unwrap();
    sender.start().await.unwrap();
    broker.until_read_by("in", 2).await;

    let mut random = fastrand::Rng::with_seed(2026);
    let mut under_load = 0;
    for (number, fault) in faults.iter().enumerate() {
        let send = |id: usize| {
            let producer = producer.clone();
            async move { drop(producer.send(Message::new(id)).await.unwrap()) }
        };
        let ids = number * STRETCH..(number + 1) * STRETCH;
        ids.map(send).collect::<tokio::task::JoinSet<()>>().join_all().await;
        let mark = random.usize(STRETCH / 2..STRETCH);
        eventually("it got on", async || broker.ask("count", "in") < mark).await;
        under_load += usize::from(broker.ask("count", "in") > 0);
        match *fault {
            Fault::Kill(index) => {
                members[index].kill();
                members[index] = named(index);
            }
            Fault::Join => members.push(member("-")),
            Fault::Leave => members.remove(2).terminate().await,
            Fault::KillThird => drop(members.remove(2)),
            Fault::Freeze(index) => {
                members[index].signal("STOP");
                broker.until_read_by("in", members.len() - 1).await;
                broker.until_holding("in", 0).await;
                members[index].signal("CONT");
            }
            Fault::RestartBroker => {
                broker.kill();
                broker.revive();
            }
        }
        broker.until_read_by("in", members.len()).await;
        broker.until_holding("in", 0).await;
    }
    println!("{under_load} of {} faults came under load", faults.len());
    assert!(under_load * 2 >= faults.len());
    // A process that has only just started might not yet handle SIGTERM.
    drop(members);
    sender.stop().await.unwrap();
    assert_eq!(broker.ask("count", "dead"), 0);
    damage(&broker.drain("out").await, faults.len() * STRETCH)
}

fn damage(copies: &[Message], count: usize) -> Damage {
    let mut ids = HashSet::new();
    let mut next_offsets = [0; PARTITIONS];
    let mut damage = Damage::default();
    for copy in copies {
        let text = support::text(copy);
        let numbers: Vec<usize> = text.split(' ').map(|it| it.parse().unwrap()).collect();
        let [partition, offset, id] = numbers[..] else { panic!("{text}") };
        damage.repeated += usize::from(!ids.insert(id));
        damage.out_of_order += usize::from(offset != next_offsets[partition]);
        next_offsets[partition] = offset + 1;
    }
    damage.lost = (0..count).filter(|id| !ids.contains(id)).count();
    println!("of {count} records: {damage:?}");
    damage
}

#[tokio::test]
async fn through_kills_rebalances_and_a_broker_restart_each_record_is_seen_once_in_order() {
    let broker = or_skip!(Kafka::start());
    let mut faults: Vec<Fault> = (0..19).map(|number| Fault::Kill(number % 2)).collect();
    for (place, fault) in [
        (3, Fault::Join),
        (7, Fault::Leave),
        (11, Fault::RestartBroker),
        (14, Fault::Freeze(0)),
        (17, Fault::Join),
        (21, Fault::KillThird),
    ] {
        faults.insert(place, fault);
    }
    assert_eq!(faults.len() * STRETCH, 50_000);
    assert_eq!(copy_through(&broker, &faults, true).await, Damage::default());
}

#[tokio::test]
async fn without_the_option_kills_repeat_records() {
    let broker = or_skip!(Kafka::start());
    let damage = copy_through(&broker, &[0, 1, 0, 1].map(Fault::Kill), false).await;
    assert!(damage.lost == 0 && damage.repeated > 0, "{damage:?}");
}
