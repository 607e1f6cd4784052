#![deny(deprecated)]

use camel_runtime::prelude::*;

fn main() {
    let _ = route! { from("file:in").to("seda:later") };
    let _ = route! { from("direct:in").claim_check(Set, header("id")).to("file:out") };
}
