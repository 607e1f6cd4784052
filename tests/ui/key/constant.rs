use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .idempotent_consumer("id") {}
            .idempotent_consumer(constant(7), namespace = "a") {}
            .idempotent_consumer(7, namespace = "b") {}
    };
}
