use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .route_id("")
            .threads(0)
            .idempotent_consumer(body(), eager = "yes", in_flight = Block) {}
    };
}
