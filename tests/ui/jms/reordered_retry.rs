#![deny(deprecated)]

use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("jms:queue:in").allow(poison_message).threads(4, ordered_by = header("account")).to("jms:queue:out")
    };
    let _: Route = route! {
        from("jms:queue:in")
            .threads(4, ordered_by = header("account"))
            .dead_letter("jms:queue:dead")
            .aggregate(header("account")) { .to("jms:queue:out") }
    };
}
