use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .idempotent_consumer(header("id"), transactional = true, eager = false) {
                .idempotent_consumer(header("part"), namespace = "parts") {}
                .aggregate(header("account"), completion_size = 2, completion_timeout = "1s") {}
            }
    };
}
