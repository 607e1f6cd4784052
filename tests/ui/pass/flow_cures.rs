//! The cure of each mistake in `checks/`, and routes that only look like those mistakes.

#![deny(warnings)]

use camel_runtime::prelude::*;

type Order = std::collections::HashMap<String, u32>;

fn names() {
    let _ = route! { from("direct:in").set_header("blocked", "yes").log("${header.Blocked}") };
    let _ = route! { from("direct:in").set_property("orderId", 1).log("${exchangeProperty.orderId}") };
    let _ = route! { from("file:in").to("file:out?file_name=${header.CamelFileName}") };
    let _ = route! { from("direct:in").set_header("token", 1).remove_header("token") };
    let _ = route! { from("direct:in").set_header("status", "new").log(header("status")) };
    let _ = route! { from("direct:in").log("${header.X-Tenant}").remove_headers("x-*") };
    let _ = route! {
        from("direct:in").split(lines()) {
            .set_header("last", body()).log("${header.last} of ${exchangeProperty.CamelSplitIndex}")
        }
    };
    let _ = route! {
        from("direct:in").set_header("shop", "north").aggregate(header("account")) { .log("${header.shop}") }
    };
    let _ = route! {
        from("seda:in")
            .do_try() { .to("direct:risky") }
            .do_catch(CamelError) { .log("${exception.message}") }
            .log("${exchangeProperty.CamelExceptionCaught}")
    };
    let _ = steps! { .allow(misspelt_name).set_header("tenant", "a").log("${header.tennant}") };
    let _ = error_handler! {
        .allow(misplaced_name).on_exception(CamelError) { .log("${header.CamelRedeliveryCounter}") }
    };
}

fn tickets() {
    let _ = route! {
        from("direct:in")
            .set_header("total", json_path("$.total"))
            .claim_check(Set, "${body.id}")
            .filter("${header.total} > 100") { .to("log:large") }
            .claim_check(Get, body())
    };
    let _ = route! {
        from("direct:in")
            .claim_check(Push, header("id"))
            .claim_check(Pop, header("id"))
            .map_body(|order: Order| order.len())
    };
    let _ = route! {
        from("direct:in")
            .claim_check(Set, header("id"), min_size = "1MiB")
            .claim_check(GetAndRemove, ticket())
            .split(lines()) { .to("log:line") }
    };
    let _ = route! {
        from("direct:in")
            .claim_check(Set, "order-${header.id}", repository = "redis")
            .claim_check(Get, body(), repository = "redis", filter = "header:tier")
            .claim_check(GetAndRemove, "order-${header.id}", repository = "redis", filter = "body,header:tier")
            .to("seda:out")
    };
    let _ = route! {
        from("direct:in").claim_check(Set, "a", scope = Exchange).claim_check(Get, "a", scope = Exchange)
    };
    let _ = route! { from("direct:in").set_header("id", json_path("$.id")).set_body("accepted") };
    let _ = route! { from("direct:in").unmarshal(csv()).set_header("id", json_path("$[0].id")) };
}

fn paths() {
    let _ = route! {
        from("direct:in")
            .choice() {
                .when("${header.known}") { .to("log:known") }
                .otherwise() { .fail("unknown") }
            }
            .to("log:out")
            .stop()
    };
    let _ = route! { from("direct:orders").filter("${header.again}") { .to("direct:orders") } };
}

fn strict() {
    let _ = route! { from("file:in").strict().allow(volatile_handoff).to("seda:later") };
    let _ = route! { from("direct:in").strict().headers("id", "tenant").log("${header.tenant}") };
    let _ = route! {
        from("direct:in").strict().process(|_| Ok(()), sets_properties = ["user"]).log(property("user"))
    };
    let _ = route! {
        from("direct:in").strict().headers("total", optional = ["tier", "secret"])
            .filter("${header.total} > 100") { .set_header("tier", "gold") }
            .remove_header("secret")
            .to("file:out?file_name=${header.tier}")
    };
    let _ = route! { from("seda:in").strict().threads(2, ordered_by = header("account")).headers("account") };
    let _ = route! {
        from("direct:in").strict().to("direct:save", sets = ["Location"]).reply(201, "made", headers = ["Location"])
    };
    let _ = route! {
        from("direct:in").strict().headers("id")
            .set_header("tier", "gold")
            .claim_check(Set, header("id"))
            .remove_headers("*")
            .claim_check(GetAndRemove, body(), filter = "body,header:tier")
            .log(header("tier"))
    };
    let _ = route! {
        from("direct:in").strict().headers("account").aggregate(header("account")) { .to("log:batch") }
    };
}

fn main() {
    let _ = (names, tickets, paths, strict);
}
