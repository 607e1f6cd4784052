//! One queue with duplicates, two receiver processes, and Redis between them.
//!
//! `scripts/two-receivers` starts the servers and runs this. With servers of your own, set
//! `AMQP_URL` and `REDIS_URL`. With the argument `receive` it is one receiver.

mod route;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;

const FILES: usize = 5;
const COPIES: usize = 4;

fn setting(name: &str) -> Result<String, String> {
    std::env::var(name).map_err(|_| format!("set {name}, or run `scripts/two-receivers`"))
}

fn connected() -> Result<CamelContext, BoxError> {
    let context = CamelContext::new();
    context.register_connection("jms", JmsConnection::new(&setting("AMQP_URL")?)?)?;
    Ok(context)
}

/// Runs until its standard input closes.
async fn receive() -> Result<(), BoxError> {
    let context = connected()?;
    let keys = RedisIdempotentRepository::connect(&setting("REDIS_URL")?, "two-receivers").await?;
    context.register_idempotent_repository("some-redis", Arc::new(keys))?;
    context.add_route(route::receiver())?;
    context.start().await?;
    println!("ready");
    tokio::task::spawn_blocking(|| std::io::stdin().lines().map_while(Result::ok).count()).await?;
    Ok(context.stop().await?)
}

fn start_receiver() -> Result<Child, BoxError> {
    let mut command = Command::new(std::env::current_exe()?);
    let mut receiver =
        command.arg("receive").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let output = receiver.stdout.take().ok_or("the receiver has no output")?;
    BufReader::new(output).lines().next().ok_or("the receiver did not start")??;
    Ok(receiver)
}

async fn demonstrate() -> Result<(), BoxError> {
    let context = connected()?;
    context.add_route(
        route! { from("jms:queue:destination").allow(poison_message).to("mock:arrived") },
    )?;
    context.start().await?;
    let receivers = [start_receiver()?, start_receiver()?];

    let (queue, arrived) =
        (context.producer(endpoint!("jms:queue:receiver"))?, context.mock("arrived"));
    for number in 0..FILES * COPIES {
        queue
            .send(Message::new(format!("file-{}-{}", std::process::id(), number / COPIES)))
            .await?;
    }
    // Time for a duplicate to show itself, if one got through.
    tokio::time::sleep(Duration::from_secs(2)).await;
    for mut receiver in receivers {
        receiver.wait()?;
    }
    arrived.expected_message_count(FILES);
    arrived.assert_is_satisfied().await;
    context.stop().await?;

    println!("\nSent {FILES} files, {COPIES} times each. These arrived:");
    for message in arrived.received() {
        println!(
            "{} from receiver {}",
            message.body.to_text()?,
            message.headers.parse::<u32>("receiver")?
        );
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    match std::env::args().nth(1).as_deref() {
        None => demonstrate().await,
        Some("receive") => receive().await,
        Some(_) => Err("usage: two_receivers [receive]".into()),
    }
}
