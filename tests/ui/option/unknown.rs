use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .idempotent_consumer(body(), leese = "1s", colour = 1) {}
            .set_body("a", repository = "memory")
    };
}
