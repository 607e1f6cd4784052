#![deny(warnings)]

use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("seda:in").allow(racing_duplicates)
            .threads(10)
            .idempotent_consumer(body(), eager = false) { .to("log:a") }
    };
    let _: Route = route! {
        from("seda:in").allow(early_completion)
            .idempotent_consumer(body(), completion_eager = true) { .to("log:a") }
            .to("log:b")
    };
    let _: Route = route! {
        from("seda:in").allow(shared_constant_key)
            .claim_check(Set, "order")
            .claim_check(Get, "order")
    };
}
