#![deny(warnings)]

use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::template;

fn lost_work_and_strict() {
    let _: Route = route! {
        from("file:in?include=*.csv&recursive=true&prefetch=500")
            .strict()
            .set_header("Idempotency-Key", "${header.CamelFileName}")
            .log("${date:now:yyyy/MM/dd} ${date:now:HH:mm}")
            .log("${date:now:hh:mm a}")
            .split(lines()) { .to("file:out?file_name=${header.CamelFileName}.${exchangeProperty.CamelSplitIndex}") }
            .split(lines(), collect = true) { .set_body("line ${body}") }
            .multicast() { .pipeline() { .set_body("invoice").to("direct:invoices") }.to("log:order") }
            .aggregate("all", completion_size = 500) { .marshal(csv()).to("log:batch") }
    };
    let _: Route = route! {
        from("timer:poll")
            .to("direct:fetch")
            .unmarshal(json())
            .idempotent_consumer("${body.id}", namespace = "orders") {
                .idempotent_consumer("${body.id}", namespace = "mail") { .to("seda:mail") }
            }
    };
    let _: Route = route! {
        from("file:in")
            .strict()
            .claim_check(Get, body(), repository = "payloads")
            .set_header("id", "${body.id}")
            .idempotent_consumer("${body.id}", repository = "memory") {
                .to("file:out?file_name=orders.json&if_exists=overwrite")
            }
            .multicast() { .pipeline() { .map_body(|text: String| text.len()).to("log:length") }.to("log:text") }
    };
    let _: Route = route! {
        from("direct:prices")
            .strict()
            .split(lines(), collect = true) { .to("direct:price") }
            .reply(200, body())
    };
    let _: Route = route! { from("cron:payouts?schedule=0 0 6 * * MON-FRI").strict().log("due") };
}

fn lost_messages() {
    let _: Route = route! {
        from("file:in?include=*.json").to("file:out?file_name=copy-${header.CamelFileName}")
    };
    let _: Route = route! {
        from("file:in?include=report-*.csv")
            .split(lines()) { .idempotent_consumer("${header.CamelFileName}/${exchangeProperty.CamelSplitIndex}") { .to("log:row") } }
            .set_header("notify", "direct:mail")
            .recipient_list(header("notify"), ["direct:sms", "direct:mail"])
    };
    let _: Route = route! {
        from("seda:requests")
            .filter("${body} == ''") { .reply(422, "empty").stop() }
            .reply(202, "accepted")
    };
    let _: Route = route! {
        from("file:in?include=*.csv")
            .strict()
            .body_as(Vec<Vec<u32>>, format = csv())
            .choice() {
                .when(|rows| rows.is_empty()) { .to("log:empty") }
                .when(|rows| rows.len() > 9) { .to("log:full") }
            }
    };
}

fn main() {
    lost_messages();
    lost_work_and_strict();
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
    let _: Route = route! {
        from("file:in")
            .strict()
            .set_header("order", "${body.id}")
            .set_header("customer", "${body.customer}")
            .set_header("shop", "north")
            .to("file:out")
    };
    let _: Route = route! {
        from("direct:in")
            .strict()
            .split(lines(), collect = true) { .body_as(u32).map(|cents| cents + 1) }
            .aggregate("all", completion_size = 50) { .log("a batch").to("log:batches") }
    };
    let _: Route = route! { from("direct:in").strict().delay("10s").timeout("5s") { .to("log:a") } };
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
