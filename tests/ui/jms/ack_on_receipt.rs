#![deny(deprecated)]

use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("jms:queue:in?ack=auto")
            .to("log:a")
    };
}
