//! These must compile with no `recursion_limit`.

use camel_runtime::prelude::*;
use support::{Running, with_id};

async fn count(exchange: &mut Exchange) -> Result<(), BoxError> {
    tokio::task::yield_now().await;
    exchange.input.body = (exchange.input.body.json::<u32>()? + 1).into();
    Ok(())
}

macro_rules! with_and_without_a_policy {
    ($($steps:tt)*) => {
        [route! { from("direct:in") $($steps)* }, route! { from("direct:in").redelivery() $($steps)* }]
    };
}

/// Repeats some steps once for each `x`.
macro_rules! repeated {
    ([] $steps:tt $($done:tt)*) => { with_and_without_a_policy!($($done)*) };
    ([x $($more:tt)*] { $($steps:tt)* } $($done:tt)*) => {
        repeated!([$($more)*] { $($steps)* } $($done)* $($steps)*)
    };
}

#[tokio::test]
async fn three_hundred_steps() {
    let routes = repeated!([x x x x x x x x x x x x x x x x x x x x x x x x x x x x x x] {
        .set_header("a", "${body}-${header.id}")
        .process(count)
        .claim_check(Set, "${exchangeId}")
        .process(async |_| Ok(()))
        .claim_check(GetAndRemove, body())
        .set_property("b", header("a"))
        .log(Debug, "${body}")
        .process(|_| Ok(()))
        .remove_header("a")
        .to("mock:out")
    });
    for route in routes {
        assert_eq!(Running::route(route).await.reply(with_id(1, "0")).await, "30");
    }
}

/// Wraps some steps in three blocks for each name.
macro_rules! nested {
    ([] $($inner:tt)*) => { with_and_without_a_policy!($($inner)*) };
    ([$name:literal $($more:tt)*] $($inner:tt)*) => {
        nested!([$($more)*]
            .idempotent_consumer(header("id"), namespace = $name) {
                .filter("${header.id} > 0") {
                    .choice() { .when("${header.id} == 1") { .process(count) $($inner)* } .otherwise() { .stop() } }
                }
            }
        )
    };
}

#[tokio::test]
async fn blocks_nested_24_deep() {
    let routes = nested!(["a" "b" "c" "d" "e" "f" "g" "h"]
        .claim_check(Set, "${exchangeId}").claim_check(Get, body()).to("mock:out")
    );
    for route in routes {
        assert_eq!(Running::route(route).await.reply(with_id(1, "0")).await, "8");
    }
}

fn around(inner: impl Processor) -> impl Processor {
    steps! { .filter("${header.id} > 0") { .process(count).step(inner) } }
}

fn six_around(inner: impl Processor) -> impl Processor {
    around(around(around(around(around(around(inner))))))
}

#[tokio::test]
async fn fragments_nested_24_deep() {
    let fragment = six_around(six_around(six_around(six_around(steps! { .to("mock:out") }))));
    let route = route! { from("direct:in").idempotent_consumer(header("id")).step(fragment) };
    assert_eq!(Running::route(route).await.reply(with_id(1, "0")).await, "24");
}
