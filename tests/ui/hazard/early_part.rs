#![deny(deprecated)]

use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("seda:in")
            .split(lines(), collect = true) { .idempotent_consumer(body()) { .set_body("priced") } }
            .multicast() { .to("log:a").idempotent_consumer(body(), namespace = "a") { .set_body("b") } }
            .to("log:out")
    };
    // None of these results is used after its key is done.
    let _: Route = route! {
        from("seda:in")
            .split(lines()) { .idempotent_consumer(body()) {} }
            .split(lines(), collect = true, settle_with_parent = true) { .idempotent_consumer(body(), namespace = "a") {} }
            .multicast() { .idempotent_consumer(body(), namespace = "b") {}.to("log:a") }
            .split(lines(), collect = true) { .idempotent_consumer(body(), namespace = "c") {} }
    };
}
