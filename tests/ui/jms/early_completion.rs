#![deny(deprecated)]

use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("jms:queue:in")
            .dead_letter("jms:queue:dead")
            .idempotent_consumer(body(), completion_eager = true) { .to("log:a") }
            .to("log:b")
    };
}
