use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in").claim_check(Get, body(), filter = "body;header:a")
    };
}
