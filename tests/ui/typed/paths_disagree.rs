#[path = "../shop.rs"]
mod shop;
use shop::*;

fn after_a_filter() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .filter("${body.id} > 0") { .map(invoice) }
            .log("${body.total}")
    }
}

fn after_a_choice() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .choice() { .when("${body.id} > 0") { .map(invoice) }.otherwise() { .set_body("none") } }
            .map(|invoice| invoice.total)
    }
}

fn after_a_duplicate() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .idempotent_consumer("${body.id}") { .map(invoice) }
            .log("${body.total}")
    }
}

fn after_a_catch() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .do_try() { .map(invoice) }
            .do_catch(CamelError) { .log("failed") }
            .log("${body.total}")
    }
}

fn after_a_handler_that_continues() -> Route {
    route! {
        from("direct:in")
            .on_exception(std::io::Error, continued = true) { .log("failed") }
            .body_as(Order)
            .map(invoice)
            .log("${body.total}")
    }
}

fn in_the_next_round() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .loop(2) { .map(invoice) }
    }
}

fn after_a_body_that_does_not_fit() -> Route {
    route! {
        from("direct:in")
            .on_exception(CamelError, matches = CamelError::InvalidMessage(_), continued = true) { .log("failed") }
            .body_as(Order)
            .log("${body.id}")
    }
}

fn main() {}
