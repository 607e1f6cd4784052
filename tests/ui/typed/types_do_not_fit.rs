#[path = "../shop.rs"]
mod shop;
use shop::*;

fn two_maps() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .map(invoice)
            .map(invoice)
            .log("${body.total}")
    }
}

fn an_annotation() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .filter(|invoice: &Invoice| invoice.total > 0)
            .to("log:out")
    }
}

fn a_predicate() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .filter(is_large)
            .to("log:out")
    }
}

fn the_state() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .map(invoice)
            .map(taxed, state = "rates")
    }
}

fn an_endpoint() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .map(invoice)
            .to(BILLING)
    }
}

fn a_fragment() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .step(pricing())
            .step(pricing())
    }
}

fn an_answer() -> Route {
    route! {
        from(BILLING)
            .filter("${body.id} > 0")
            .map(invoice)
    }
}

fn a_reply() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .enrich(BILLING, reply = Customer, combine = |order, _| order)
    }
}

fn main() {}
