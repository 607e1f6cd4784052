//! Beside Apache Camel on real servers: `article` and `article-window` for speed and memory, and
//! `crash` for what each loses. Run it with `scripts/bench`.

mod receiver;

use std::collections::HashSet;
use std::process::Command;
use std::time::{Duration, Instant};

use camel_runtime::prelude::*;
use support::Worker;
use support::crash::{Fault, System};
use support::servers::{Artemis, Postgres, Redis};

const MESSAGES: u32 = 10_000;
const DISTINCT: usize = 7_000;

/// `ours` and `ours-window` run `receiver.rs`. Any other `side` is a mode of `Receiver.java`.
fn start(side: &str, broker: &Artemis, store_url: &str, delay_millis: u32) -> Worker {
    let mut command = Command::new(std::env::current_exe().expect("it is running"));
    if side.starts_with("ours") {
        command.args([side, &broker.url(), store_url]);
    } else {
        let jars = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/jars/peer");
        let store_port = store_url
            .rsplit(':')
            .next()
            .and_then(|rest| rest.split('/').next())
            .unwrap_or_default();
        command = Command::new("java");
        // It is no faster with a larger heap, which would only add to its memory.
        command.args((side == "redis").then_some("-Xmx32m"));
        command.args([
            "-XX:+UseSerialGC",
            "-cp",
            &format!("{jars}:{jars}/*"),
            "peer.Receiver",
            side,
            &broker.port.to_string(),
            store_port,
        ]);
    }
    Worker::start(command.arg(delay_millis.to_string()))
}

/// Messages a second, from a full queue to an empty one.
async fn round(receiver: &mut Worker, broker: &Artemis, redis: &Redis) -> Result<f64, BoxError> {
    redis.ask::<()>("FLUSHALL");
    for order in [&format!("fill {MESSAGES} {DISTINCT}"), "go"] {
        receiver.tell(order);
        receiver.next_line();
    }
    let (began, waiting) = (Instant::now(), u32::try_from(broker.ask("count", "in"))?);
    while broker.ask("count", "in") > 0 {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let rate = f64::from(waiting) / began.elapsed().as_secs_f64();
    let arrived = support::texts(&broker.drain("out").await);
    let is_right = [arrived.len(), arrived.iter().collect::<HashSet<_>>().len()] == [DISTINCT; 2];
    if is_right { Ok(rate) } else { Err("a side gave the wrong result".into()) }
}

async fn article(name: &str, our_side: &str) -> Result<(), BoxError> {
    let ((one, other), redis) =
        Artemis::start().zip(Artemis::start()).zip(Redis::start()).ok_or("a server is missing")?;
    let (mut ours, mut theirs) =
        (start(our_side, &one, &redis.url(), 0), start("redis", &other, &redis.url(), 0));
    workloads::rounds::compare(
        name,
        async || round(&mut ours, &one, &redis).await,
        async || round(&mut theirs, &other, &redis).await,
    )
    .await?;
    let [ours, theirs] = [ours, theirs].map(|mut receiver| {
        receiver.tell("go");
        receiver.next_line()
    });
    println!("peak memory: {ours} against {theirs} KiB");
    Ok(())
}

async fn crash() -> Result<(), BoxError> {
    for side in ["ours", "sql", "sql-orphan-aware", "sql-transacted"] {
        let (broker, mut database) =
            Artemis::start().zip(Postgres::start()).ok_or("a server is missing")?;
        let url = database.url();
        // Camel's processes fail if they make it together.
        Postgres::column(&url, "CREATE TABLE camel_messageprocessed (processorName varchar(255), messageId varchar(100), createdAt timestamp, PRIMARY KEY (processorName, messageId))").await;
        let mut restart_store = || {
            database.kill();
            database.revive();
        };
        let (receiver, consumers_each) =
            (|| start(side, &broker, &url, 10), if side == "ours" { 1 } else { 10 });
        let system = System {
            broker: &broker,
            receiver: &receiver,
            consumers_each,
            restart_store: &mut restart_store,
        };
        println!("{side}: {}", system.run(&Fault::of_every_kind()).await);
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [name @ "article"] => article(name, "ours").await,
        [name @ "article-window"] => article(name, "ours-window").await,
        ["crash"] => crash().await,
        [side @ ("ours" | "ours-window"), broker, store, delay] => {
            let delay = Duration::from_millis(delay.parse()?);
            receiver::run(broker, store, delay, side == "ours-window").await
        }
        _ => Err("expected `article`, `article-window` or `crash`".into()),
    }
}
