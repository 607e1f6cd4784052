use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .claim_check(Set, body(), filter = "body")
            .claim_check(Push, body(), filter = "body")
    };
}
