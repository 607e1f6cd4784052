use camel_runtime::prelude::*;

const TEN: &str = "10";

fn main() {
    let _: Route = route! {
        from("direct:in")
            .threads(TEN)
            .idempotent_consumer(body(), repository = MemoryClaimCheckRepository::new(), lease = TEN) {}
    };
}
