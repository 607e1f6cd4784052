use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .claim_check(GetAndRemove, body(), remove_on_success = true)
            .claim_check(Get, "k", scope = Exchange, repository = "memory")
    };
}
