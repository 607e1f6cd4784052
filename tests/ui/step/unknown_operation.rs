use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .claim_check(GetAndRemov, body())
            .claim_check(Fetch, body())
    };
}
