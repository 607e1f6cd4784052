#![deny(deprecated)]

use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:plain_text")
            .log("order {header.id}")
            .set_header("id", "$.id")
            .set_property("id", "/order/@id")
            .claim_check(Set, constant("order-${header.id}"), scope = Exchange)
            .claim_check(Get, header("id"), scope = Exchange, filter = "body,header:a;header:b")
            .to("file:out?file_name=$header.id.txt")
    };
    let _: Route = route! {
        from("direct:unescaped_json")
            .set_body(r#"{"who": "${body.name}"}"#)
            .aggregate("all") { .to("log:batch") }
    };
    let _: Route = route! {
        from("direct:empty_body")
            .map_body(|prices: Vec<u32>| { prices.iter().sum::<u32>(); })
            .to("log:total")
    };
}
