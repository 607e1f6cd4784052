#![deny(warnings)]

use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .idempotent_consumer(body(), repository = "postgres", transactional = true) { .log("paid") }
            .to("direct:receipts")
    };
}
