#[path = "../shop.rs"]
mod shop;
use shop::*;

fn at_the_start() -> Route {
    route! {
        from("direct:in")
            .map(invoice)
            .log("${body.total}")
    }
}

fn after_a_call() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .to("direct:check")
            .map(invoice)
    }
}

fn after_an_endpoint_with_no_types() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .to(Direct::new("check"))
            .map(|order| order.id)
    }
}

fn for_a_closure_over_both() -> Route {
    route! {
        from("direct:in")
            .filter(|order, exchange| true)
            .to("log:out")
    }
}

fn where_there_is_one() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .filter(|exchange| exchange.input.headers.is_empty())
            .to("log:out")
    }
}

fn but_a_string() -> Route {
    route! {
        from("direct:in")
            .body_as("Order")
            .map(invoice)
    }
}

fn after_a_misspelt_step() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .convert(|order| invoice(order))
            .filter(|invoice| invoice.total > 0)
            .to("log:out")
    }
}

fn for_a_path_in_a_strict_route() -> Route {
    route! {
        from("direct:in")
            .strict()
            .body_as(Order)
            .to("direct:check")
            .log("${body.totl}")
    }
}

fn for_such_a_path_after_a_rust_value() -> Route {
    route! {
        from("direct:in")
            .strict()
            .body_as(Order)
            .to(Direct::new("check"))
            .log("${body.totl}")
    }
}

fn main() {}
