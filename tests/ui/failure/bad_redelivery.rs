use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .redelivery(max = -1, delay = "1", backoff = 0.5, maxDelay = "1s")
            .redelivery()
    };
}
