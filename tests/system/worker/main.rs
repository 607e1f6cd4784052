//! The processes that tests race, limit and kill. The first argument names the job.

mod copier;
mod embedded;
mod loader;
mod objects;
mod payments;
mod receiver;
mod rows;

use camel_runtime::prelude::*;
use receiver::receive;
use support::servers::{ArtemisKind, KafkaKind, RabbitmqKind};
use tokio::sync::mpsc;

#[tokio::main]
async fn main() {
    let (told, orders) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).for_each(|line| drop(told.send(line)));
        // So that it does not outlive the test.
        std::process::exit(1);
    });
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let ended = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["jms", broker, store, timeout, option] => {
            receive::<ArtemisKind>(broker, store, timeout, option).await
        }
        ["kafka", broker, store, timeout, option] => {
            receive::<KafkaKind>(broker, store, timeout, option).await
        }
        ["rabbitmq", broker, store, timeout, option] => {
            receive::<RabbitmqKind>(broker, store, timeout, option).await
        }
        ["copy", url, name, exactly_once] => copier::copy(url, name, exactly_once).await,
        ["pay", url, client] => payments::pay(url, client).await,
        ["poll", url, name] => rows::poll(url, name).await,
        ["load", way, url, home, name] => loader::load(way, url, home, name).await,
        ["confirm", path, first] => embedded::confirm(path, first).await,
        ["fill", path] => embedded::fill(path).await,
        ["race", port] => objects::race(port, orders).await,
        ["round-trip", port, mebibytes] => objects::round_trip(port, mebibytes).await,
        _ => Err("no such job".into()),
    };
    if let Err(error) = ended {
        println!("failed: {error}");
        std::process::exit(1);
    }
}
