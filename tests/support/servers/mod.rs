//! Throwaway servers on loopback. Each dies with the test's process, however that ends.

mod artemis;
mod broker;
mod browser;
mod certificates;
mod jms_brokers;
mod kafka;
mod postgres;
mod process;
mod proxy;
mod rabbitmq;
mod redis;
mod request;
mod s3;

use std::io::Write;
use std::net::TcpListener;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub use self::redis::Redis;
pub use artemis::{Artemis, ArtemisKind};
pub use broker::{Broker, Kind, Reading};
pub use browser::page_after;
pub use certificates::Certificates;
pub use jms_brokers::{ClassicKind, GuardedArtemisKind, JmsRabbitmqKind, UnscheduledClassicKind};
pub use kafka::{Kafka, KafkaKind};
pub use postgres::{Pooler, Postgres};
pub use proxy::Proxy;
pub use rabbitmq::{Rabbitmq, RabbitmqKind};
pub use request::{Answer, begin_request, request};
pub use s3::S3;

const PATIENCE: Duration = Duration::from_mins(1);

/// Leaves the test unless the server can be had.
#[macro_export]
macro_rules! or_skip {
    ($server:expr) => {
        match $server {
            Some(server) => server,
            None => return,
        }
    };
}

fn skip<T>(missing: &str) -> Option<T> {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{missing}");
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    // Not `eprintln!`, which the test harness hides.
    _ = writeln!(std::io::stderr(), "SKIPPED {test}: {missing}");
    None
}

/// From below the range that the system gives to outgoing connections, so that it stays free while
/// its server restarts.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    loop {
        let offset = (std::process::id() % 100 * 200 + TAKEN.fetch_add(1, Relaxed)) % 20_000;
        let port = 10_000 + u16::try_from(offset).unwrap();
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

/// Waits for what gives no signal.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < PATIENCE, "it never happened that {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// The bodies that a mock has, once it has this many.
pub async fn arrived(
    context: &camel_runtime::CamelContext,
    mock: &str,
    count: usize,
) -> Vec<String> {
    let mock = context.mock(mock);
    eventually(&format!("{count} messages arrived"), async || mock.received().len() >= count).await;
    crate::bodies(&mock)
}
