use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .idempotent_consumer(body(), lease = "30", max_wait = "5 minutes") {}
            .idempotent_consumer(body(), lease = "0s", max_wait = 30) {}
    };
}
