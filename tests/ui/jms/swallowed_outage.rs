#![deny(deprecated)]

use camel_runtime::ErrorClass;
use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("jms:queue:in")
            .dead_letter("jms:queue:dead")
            .on_exception(CamelError, continued = true) {}
            .to("jms:queue:out")
    };
    let _: Route = route! {
        from("jms:queue:in")
            .dead_letter("jms:queue:dead")
            .on_exception(CamelError, matches = error if error.class() != ErrorClass::Outage, continued = true) {}
            .to("jms:queue:out")
    };
}
