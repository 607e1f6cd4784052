#![deny(deprecated)]

use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("jms:queue:in")
            .dead_letter("jms:queue:dead")
            .to("seda:later")
    };
}
