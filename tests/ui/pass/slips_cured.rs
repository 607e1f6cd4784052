#![deny(warnings)]

use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::template;

fn main() {
    let _: Route = route! {
        from("direct:plain_text")
            .log("order ${header.id}")
            .set_header("id", json_path("$.id"))
            .set_property("id", xpath("/order/@id"))
            .claim_check(Set, "order-${header.id}", scope = Exchange)
            .claim_check(Get, "order-${header.id}", scope = Exchange, filter = "body,header:a,header:b")
            .to("file:out?file_name=${header.id}.txt")
            .to(endpoint::File::new("out").file_name(template!("${header.id}.txt")))
    };
    let _: Route = route! {
        from("direct:unescaped_json")
            .set_body(|exchange| Body::from_json(&[exchange.input.headers.parse::<String>("who")?]))
            .set_body(r#"{"who": ${body}}"#)
            .unmarshal(json())
            .aggregate("all") { .to("log:batch") }
    };
    let _: Route = route! {
        from("direct:empty_body")
            .map_body(|prices: Vec<u32>| { prices.iter().sum::<u32>() })
            .to("log:total")
    };
    let _: Route = route! {
        from("seda:unreachable_branch")
            .on_exception(std::io::Error, max = 5) { .to("log:disk") }
            .on_exception(CamelError, handled = true) { .to("log:any") }
            .choice() {
                .when("${body.total} > 1000") { .to("log:huge") }
                .when("${body.total} > 100") { .to("log:large") }
                .when("${body.total} <= 100") { .to("log:small") }
            }
    };
    let _: Route = route! {
        from("direct:never_true")
            .validate("${header.tier} != 'test' && ${header.tier} != 'demo'")
            .filter("${header.tier} == 'gold' || ${header.tier} == 'silver'") { .to("log:fast") }
            .choice() {
                .when("${header.region} == 'EU'") { .to("log:europe") }
                .when("${header.region} == 'US'") { .to("log:america") }
            }
    };
    let _: Route = route! {
        from("direct:empty_block")
            .on_exception(std::io::Error, handled = true) {}
            .filter("${header.paid}") {
                .choice() { .when("${header.test}") { .stop() } }
                .split(lines()) {
                    .aggregate("all") {
                        .timeout("5s") { .idempotent_consumer(header("id")) { .to("log:out") } }
                    }
                }
            }
    };
    let _: Route = route! {
        from("seda:orders").dead_letter("log:dead").enrich("direct:prices")
    };
    own_names();
}

/// What a user has named as one of our expressions, or as one of Java's exceptions, is theirs.
fn own_names() {
    type Exception = std::io::Error;

    fn header(_: impl AsRef<str>) -> Duration {
        Duration::ZERO
    }
    fn constant<T: Default>() -> T {
        T::default()
    }
    fn simple(name: &str) -> &str {
        name
    }
    let (mut calls, value, outcome, passed) = (0, "a", "b", "c");
    let mut property = |_: &str| {
        calls += 1;
        calls
    };
    let _: Route = route! {
        from("direct:in")
            .route_id(simple(&format!("{value}{outcome}{passed}")))
            .threads(property(value))
            .on_exception(Exception, handled = constant()) { .stop() }
            .delay(header("wait"))
            .throttle(property("rate"))
    };
}
