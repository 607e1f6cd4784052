#![deny(deprecated)]

use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("file:in?include=*.csv?recursive=true")
            .set_header("Idempotency-Key", "${exchangeId}")
            .log("${date:now:yyyy/mm/dd}")
            .log("${date:now:HH:MM}")
            .log("${date:now:hh:mm}")
            .split(lines()) { .to("file:out?file_name=${header.CamelFileName}") }
            .split(lines()) { .set_body("line ${body}") }
            .multicast() { .set_body("invoice").to("direct:invoices") }
            .aggregate("all", completion_size = 500) { .marshal(csv()) }
    };
    let _: Route = route! {
        from("timer:poll")
            .unmarshal(json())
            .idempotent_consumer("${body.id}", namespace = "orders") {
                .idempotent_consumer("${body.id}", namespace = "orders") { .to("seda:mail") }
            }
    };
}
