#![deny(deprecated)]

use camel_runtime::prelude::*;

type Order = std::collections::HashMap<String, u32>;

fn read() {
    let _ = route! {
        from("direct:in").claim_check(Set, header("id")).filter("${body.total} > 100") { .to("log:large") }
    };
    let _ = route! { from("direct:in").claim_check(Set, "${body.id}").claim_check(Get, "${body.id}") };
    let _ = route! { from("direct:in").claim_check(Push, header("id")).map_body(|order: Order| order.len()) };
    let _ = route! {
        from("direct:in").claim_check(Set, header("id"), min_size = "1MiB").split(lines()) { .to("log:line") }
    };
}

fn left() {
    let _ = route! {
        from("direct:in")
            .claim_check(Set, header("id"))
            .claim_check(GetAndRemove, header("id"), filter = "header:tier")
            .to("seda:out")
    };
}

fn missed() {
    let _ = route! {
        from("direct:in").claim_check(Set, "order-${header.id}").claim_check(Get, "order_${header.id}")
    };
    let _ = route! {
        from("direct:in").claim_check(Set, header("id"), repository = "redis").claim_check(Get, body())
    };
    let _ = route! { from("direct:in").claim_check(Push, header("id")).claim_check(Get, header("id")) };
    let _ = route! { from("direct:in").claim_check(Set, "a", scope = Exchange).claim_check(Get, "a") };
    let _ = route! {
        from("direct:in")
            .claim_check(Set, header("id"))
            .claim_check(GetAndRemove, header("id"))
            .claim_check(Get, "${header.ID}")
    };
}

fn wrong_format() {
    let _ = route! { from("direct:in").set_body("accepted").set_header("id", json_path("$.id")) };
    let _ = route! { from("direct:in").unmarshal(csv()).set_header("id", xpath("/order/@id")) };
}

fn main() {
    let _ = (read, left, missed, wrong_format);
}
