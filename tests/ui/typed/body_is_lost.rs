#[path = "../shop.rs"]
mod shop;
use shop::*;

fn by_none() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .map(|order| order.customer)
            .to("log:out")
    }
}

fn by_a_semicolon() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .map(|order| { invoice(order); })
            .to("log:out")
    }
}

fn by_an_enrich() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .enrich("direct:customer")
            .to("log:out")
    }
}

fn by_an_enrich_with_no_combine() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .enrich("direct:customer", reply = Customer)
            .to("log:out")
    }
}

fn by_a_semicolon_in_an_expression() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .set_body(|order| { order.id; })
    }
}

fn main() {}
