#![deny(deprecated)]

use camel_runtime::prelude::*;

fn misspelt() {
    let _ = route! {
        from("direct:in")
            .set_header("blocked", "yes")
            .filter("${header.bloked} != 'yes'") { .log("${header.bloked}") }
    };
    let _ = route! { from("direct:in").set_property("orderId", 1).log("${exchangeProperty.orderid}") };
    let _ = route! { from("file:in").to("file:out?file_name=${header.CamelFilenam}") };
    let _ = route! { from("direct:in").set_header("token", 1).remove_header("tokn") };
}

fn misplaced() {
    let _ = route! { from("direct:in").set_property("status", "new").log("${header.status}") };
    let _ = route! { from("direct:in").set_header("status", "new").log(property("status")) };
    let _ = route! { from("direct:in").split(lines()) { .log("${header.CamelSplitIndex}") } };
}

fn missing() {
    let _ = route! { from("direct:in").remove_headers("x-*").log("${header.X-Tenant}") };
    let _ = route! {
        from("direct:in")
            .split(lines()) { .set_header("last", body()) }
            .log("${header.last} of ${exchangeProperty.CamelSplitIndex}")
    };
    let _ = route! {
        from("direct:in")
            .set_property("shop", "north")
            .aggregate(header("account")) { .log("${exchangeProperty.shop}") }
    };
}

fn no_exception() {
    let _ = route! {
        from("seda:in")
            .do_try() { .to("direct:risky") }
            .do_catch(CamelError) { .set_header("failed", true) }
            .log("${exception.message}")
    };
}

fn outside_a_route() {
    let _ = steps! { .set_header("tenant", "a").log("${header.tennant}") };
    let _ = error_handler! { .on_exception(CamelError) { .log("${header.CamelRedeliveryCounter}") } };
}

fn main() {
    let _ = (misspelt, misplaced, missing, no_exception, outside_a_route);
}
