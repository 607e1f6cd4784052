use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .claim_check(Get, body(), min_size = "1KiB")
            .claim_check(Set, ticket())
            .claim_check(Set, "${header.id}", min_size = "256 kb")
    };
}
