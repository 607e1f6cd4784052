use camel_runtime::prelude::*;

fn warnings_and_hazards_are_errors() {
    let _ = route! { from("direct:in").strict().stop().log("never") };
    let _ = route! { from("file:in").strict().to("seda:later") };
}

fn names_are_closed() {
    let _ = route! { from("direct:in").strict().headers("id").log("${header.tenant}") };
    let _ = route! { from("direct:in").strict().process(|_| Ok(())).log(property("user")) };
    let _ = route! {
        from("direct:in").strict().headers("total")
            .filter("${header.total} > 100") { .set_header("tier", "gold") }
            .to("file:out?file_name=${header.tier}")
    };
    let _ = route! { from("seda:in").strict().threads(2, ordered_by = header("account")) };
}

fn headers_that_are_never_there() {
    let _ = route! { from("direct:in").strict().reply(201, "made", headers = ["Location"]) };
    let _ = route! { from("direct:in").strict().remove_header("secret") };
    let _ = route! {
        from("direct:in").strict().headers("id")
            .claim_check(Set, header("id"))
            .set_header("tier", "gold")
            .claim_check(GetAndRemove, body(), filter = "body,header:tier")
    };
}

fn a_key_that_is_a_name() {
    let _ = route! { from("direct:in").strict().headers("account").aggregate("account") { .to("log:batch") } };
}

fn declarations() {
    let _ = route! { from("direct:in").headers().properties("a", "a") };
    let _ = route! { from("direct:in").headers("id", "x-*", "a,b", optional = ["ID"]) };
    let _ = route! { from("direct:in").strict().to("seda:out", sets = ["price"]) };
    let _ = steps! { .log("first").allow(misspelt_name) };
}

fn main() {}
