//! Every mix of the four flags, the acknowledgement mode and the place of a failure. The expected
//! results are the table in the manual.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::AckMode;
use camel_runtime::prelude::*;
use support::servers::{Artemis, Redis};
use support::{Flaky, Logs, or_skip};

const MANUAL: &str = include_str!("../../../docs/idempotent-consumer.md");

/// The last three cells of the one row whose first cells fit.
fn expected(case: &[&str]) -> Vec<String> {
    let table =
        MANUAL.split("## What each mix does").nth(1).unwrap().split("\n## ").next().unwrap();
    let rows = table.lines().map(|row| {
        row.split('|').map(str::trim).filter(|cell| !cell.is_empty()).collect::<Vec<_>>()
    });
    let fits = |row: &Vec<&str>| {
        row.len() == case.len() + 3
            && row.iter().zip(case).all(|(cell, value)| cell == value || *cell == "any")
    };
    let [row] = rows
        .filter(fits)
        .collect::<Vec<_>>()
        .try_into()
        .unwrap_or_else(|rows| panic!("{case:?} fits {rows:?}"));
    row[case.len()..].iter().map(|cell| (*cell).to_owned()).collect()
}

async fn check(broker: &Artemis, redis: &Redis, failure: &str, ack: AckMode, flags: [bool; 4]) {
    let [eager, completion_eager, skip_duplicate, remove_on_failure] = flags;
    let name = format!(
        "flags.{failure}.{ack:?}.{eager}.{completion_eager}.{skip_duplicate}.{remove_on_failure}"
    );
    let keys = Arc::new(RedisIdempotentRepository::connect(&redis.url(), &name).await.unwrap());
    let [inside, after] =
        ["inside", "after"].map(|place| Flaky::failing((failure == place).into()));
    let queue = endpoint::Jms::queue(&name).ack(ack).redelivery_delay(Duration::from_millis(1));
    let route = route! {
        from(queue.clone())
            .idempotent_consumer(body(), repository = keys, eager = eager, completion_eager = completion_eager,
                skip_duplicate = skip_duplicate, remove_on_failure = remove_on_failure) {
                .step(inside.clone()).to("mock:block").set_header("ran", true)
            }
            .step(after).filter("${header.ran}").to("mock:through")
    };
    let context = broker.run([route]).await;
    let producer = context.producer(queue).unwrap();
    let mut seen = Vec::new();
    for _ in 0..2 {
        producer.send(Message::new("1")).await.unwrap();
        broker.until_holding(&name, 0).await;
        context.stop().await.unwrap();
        seen.push(["block", "through"].map(|mock| context.mock(mock).received().len()));
        context.start().await.unwrap();
    }
    context.stop().await.unwrap();

    let [[blocks, through], [blocks_in_all, _]] = seen[..] else { unreachable!() };
    let word = |holds: bool| if holds { "yes" } else { "no" }.to_owned();
    let (mode, flags) = (
        format!("{ack:?}").to_lowercase(),
        [completion_eager, remove_on_failure, skip_duplicate].map(|flag| flag.to_string()),
    );
    let case = [failure, &mode, &flags[0], &flags[1], &flags[2]];
    assert_eq!(
        [blocks.to_string(), word(through == 1), word(blocks_in_all > blocks)],
        *expected(&case),
        "{name}"
    );
}

#[tokio::test]
async fn every_mix_does_what_the_manual_says() {
    let (broker, redis, _quiet) =
        (or_skip!(Artemis::shared()), or_skip!(Redis::start()), Logs::capture());
    for failure in ["none", "inside", "after"] {
        for ack in [AckMode::Manual, AckMode::Auto] {
            for bits in 0..16 {
                check(broker, &redis, failure, ack, [1, 2, 4, 8].map(|bit| bits & bit != 0)).await;
            }
        }
    }
}
