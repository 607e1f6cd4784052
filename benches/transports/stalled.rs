//! The memory of a process whose sink never answers, as its queue grows and as its window does.

use std::process::Command;
use std::time::Duration;

use camel_runtime::prelude::*;
use support::Worker;
use support::servers::{Broker, Kind, Reading};

use crate::brokers::WINDOW;

/// These tell a child process where its broker is, and the size of its window. With none, it has
/// `threads(10)`.
const URL: &str = "STALLED_URL";
const SIZE: &str = "STALLED_WINDOW";
const QUEUE: &str = "waiting";

async fn stall<K: Kind>(url: &str, window: Option<usize>) -> Result<(), BoxError> {
    let context = CamelContext::new();
    K::connect(&context, url, None, Duration::from_secs(30));
    let prefetch = window.map_or(Reading::USUAL.prefetch, |size| size * 2);
    let input = K::endpoint(QUEUE, Reading { prefetch, ..Reading::USUAL });
    context.add_route(if let Some(size) = window {
        route! {
            from(input).window(size).dead_letter("log:dead").process(async |_| std::future::pending().await)
        }
    } else {
        route! {
            from(input).threads(10).dead_letter("log:dead").process(async |_| std::future::pending().await)
        }
    })?;
    context.start().await?;
    while tokio::task::spawn_blocking(|| std::io::stdin().lines().next().is_some()).await? {
        println!("{} KiB", workloads::figures::memory("VmHWM"));
    }
    std::process::exit(0)
}

struct Receiver {
    process: Worker,
    option: String,
}

impl Receiver {
    async fn start<K: Kind>(broker: &Broker<K>, window: Option<usize>) -> Result<Self, BoxError> {
        broker.until_read_by(QUEUE, 0).await;
        let process = Worker::start(
            Command::new(std::env::current_exe()?)
                .arg(format!("stalled-{}", K::NAME))
                .env(URL, broker.url())
                .envs(window.map(|size| (SIZE, size.to_string()))),
        );
        broker.until_read_by(QUEUE, 1).await;
        let option = window.map_or("threads(10)".to_owned(), |size| format!("window({size})"));
        Ok(Self { process, option })
    }

    /// It waits until the peak has stopped growing.
    async fn print_peak<K: Kind>(&mut self, broker: &Broker<K>) {
        let mut peak = String::new();
        loop {
            self.process.tell("");
            if std::mem::replace(&mut peak, self.process.next_line()) == peak {
                break;
            }
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
        let waiting = broker.ask("count", QUEUE);
        println!("{}, {}: with {waiting} waiting, a peak of {peak}", K::NAME, self.option);
    }
}

pub async fn measure<K: Kind>() -> Result<(), BoxError> {
    if let Ok(url) = std::env::var(URL) {
        let window = std::env::var(SIZE).ok().map(|size| size.parse()).transpose()?;
        return stall::<K>(&url, window).await;
    }
    let broker = Broker::<K>::start().ok_or("the broker is missing")?;
    broker.send(QUEUE, []).await;
    let mut receiver = Receiver::start(&broker, Some(WINDOW)).await?;
    for more in [25_000, 225_000] {
        broker.send(QUEUE, std::iter::repeat_n(Message::new("x".repeat(1024)), more)).await;
        receiver.print_peak(&broker).await;
    }
    drop(receiver);
    for window in [None, Some(5_000), Some(20_000)] {
        Receiver::start(&broker, window).await?.print_peak(&broker).await;
    }
    Ok(())
}
