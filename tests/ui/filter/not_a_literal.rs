use camel_runtime::prelude::*;

const FILTER: &str = "body";

fn main() {
    let _: Route = route! {
        from("direct:in")
            .claim_check(Get, body(), filter = FILTER)
    };
}
