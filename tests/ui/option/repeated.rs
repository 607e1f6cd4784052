use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .threads(2)
            .threads(3)
            .idempotent_consumer(body(), eager = true, eager = true) {}
    };
}
