#![deny(deprecated)]

use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("seda:in")
            .idempotent_consumer(body(), completion_eager = true) { .to("log:a") }
            .to("log:b")
    };
}
