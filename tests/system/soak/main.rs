//! The program of `scripts/soak`. It runs itself again as the subject, so that the load and its
//! bookkeeping are no part of what is measured.

mod faults;
mod load;
mod order;
mod subject;
mod usage;

use std::process::ExitCode;
use std::time::Duration;

use camel_runtime::prelude::*;
use tokio::time::{Instant, sleep_until};

use faults::Rig;
use load::Load;
use usage::Usage;

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<ExitCode, BoxError> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["subject", broker, redis, port, log] => {
            subject::run(broker, redis, port.parse()?, log).await?;
            Ok(ExitCode::SUCCESS)
        }
        [minutes, log] => soak(minutes.parse()?, log).await,
        _ => Err("usage: soak MINUTES LOG".into()),
    }
}

async fn soak(minutes: u32, log: &str) -> Result<ExitCode, BoxError> {
    // It silences the load's own routes, and takes no spans, so they leave trace headers alone.
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::ERROR)
        .with_writer(std::io::sink)
        .init();
    let mut rig = Rig::start(log).await.ok_or("a server is missing")?;
    let load = Load::start(&rig.broker, rig.admin_port).await?;
    let (began, mut history) = (Instant::now(), Vec::new());
    println!("The subject logs to {log}.\nminute  seconds      sent  {}", Usage::HEADING);
    for minute in 1..=minutes {
        rig.suffer(minute).await;
        sleep_until(began + Duration::from_mins(minute.into()) - faults::SAMPLING).await;
        let usage = rig.usage().await;
        println!("{minute:6}  {:7}  {:8}  {usage}", began.elapsed().as_secs(), load.sent());
        history.push(usage);
    }
    let is_whole = load.finish(&rig.broker).await?;
    let is_flat = usage::report(&history);
    rig.finish().await;
    println!("{}", if is_whole && is_flat { "PASSED" } else { "FAILED" });
    Ok(if is_whole && is_flat { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
