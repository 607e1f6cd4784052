#![deny(deprecated)]

use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("seda:orders")
            .dead_letter("seda:orders")
            .enrich("seda:prices")
            .enrich("file:prices?file_name=today.csv")
    };
    let _: Route = route! {
        from("direct:camel_header")
            .set_header("CamelFileName", "${header.id}.txt")
            .to("file:out")
    };
}
