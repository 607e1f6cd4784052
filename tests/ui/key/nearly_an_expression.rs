use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .idempotent_consumer("$.id") { .stop() }
            .idempotent_consumer("order-{header.id}") { .stop() }
            .filter("$.total > 100") { .stop() }
    };
}
