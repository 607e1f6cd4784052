#![deny(deprecated)]

use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("jms:queue:in")
            .dead_letter("jms:queue:dead")
            .idempotent_consumer(body(), remove_on_failure = false) {}
            .idempotent_consumer(body(), namespace = "a", in_flight = Skip) {}
    };
}
