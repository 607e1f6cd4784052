#![deny(deprecated)]

use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("file:in?include=*.json").to("file:in?file_name=copy-${header.CamelFileName}")
    };
    let _: Route = route! {
        from("file:in?include=report-.*[.]csv")
            .split(lines()) { .idempotent_consumer(header("CamelFileName")) { .to("log:row") } }
            .set_header("notify", "direct:email")
            .recipient_list(header("notify"), ["direct:sms", "direct:mail"])
    };
    let _: Route = route! {
        from("seda:requests")
            .filter("${body} == ''") { .reply(422, "empty") }
            .reply(202, "accepted")
    };
    let _: Route = route! {
        from("file:in?include=*.csv")
            .strict()
            .body_as(Vec<Vec<u32>>)
            .choice() {
                .when(|rows| rows.is_empty()) { .to("log:empty") }
                .when(|rows| rows.is_empty()) { .to("log:full") }
            }
    };
    let _: Route = route! {
        from("file:in")
            .strict()
            .claim_check(Set, "${exchangeId}", repository = "s3")
            .claim_check(GetAndRemove, "${exchangeId}", repository = "redis")
    };
}
