#![deny(deprecated)]

use camel_runtime::prelude::*;

fn main() {
    let _ = route! { from("direct:in").stop().log("never").log("nor this") };
    let _ = route! {
        from("direct:in")
            .choice() {
                .when("${header.known}") { .to("log:known").stop() }
                .otherwise() { .fail("unknown") }
            }
            .to("log:out")
    };
    let _ = route! { from("direct:orders").log("again").to("direct:orders") };
}
