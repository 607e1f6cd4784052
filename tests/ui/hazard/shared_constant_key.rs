#![deny(deprecated)]

use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("seda:in")
            .claim_check(Set, "order")
            .claim_check(Get, "order")
    };
}
