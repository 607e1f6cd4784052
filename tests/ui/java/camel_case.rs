use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .routeId("a")
            .setHeader("a", 1)
            .idempotent_consumer(body(), completionEager = true) {}
    };
}
