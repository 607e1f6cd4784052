#![deny(deprecated)]

use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("seda:unreachable_branch")
            .on_exception(CamelError, handled = true) { .to("log:any") }
            .on_exception(std::io::Error, max = 5) { .to("log:disk") }
            .choice() {
                .when("${body.total} > 100") { .to("log:large") }
                .when("${body.total} > 1000") { .to("log:huge") }
                .when("${body.total} > 100") { .to("log:small") }
            }
    };
    let _: Route = route! {
        from("direct:never_true")
            .validate("${header.tier} != 'test' || ${header.tier} != 'demo'")
            .filter("${header.tier} == 'gold' && ${header.tier} == 'silver'") { .to("log:fast") }
            .filter("${header.region} == 'EU'").to("log:europe")
            .filter("${header.region} == 'US'").to("log:america")
    };
    let _: Route = route! {
        from("direct:empty_block")
            .on_exception(std::io::Error) {}
            .filter("${header.paid}") {}
            .choice() { .when("${header.test}") {} }
            .split(lines()) {}
            .aggregate("all") {}
            .timeout("5s") {}
            .idempotent_consumer(header("id")) {}
            .to("log:out")
    };
}
