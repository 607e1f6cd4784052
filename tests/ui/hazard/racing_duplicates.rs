#![deny(deprecated)]

use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("seda:in")
            .threads(10)
            .idempotent_consumer(body(), eager = false) { .to("log:a") }
    };
}
