#[path = "../shop.rs"]
mod shop;
use shop::*;

#[derive(serde::Serialize)]
struct Once;

fn to_read() -> Route {
    route! {
        from("direct:in")
            .body_as(Rates)
            .map(|rates| rates)
            .log("${body.vat}")
    }
}

fn to_write() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .map(|_| Rates)
            .filter(|rates| true)
            .to("log:out")
    }
}

fn to_copy() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .map(|_| Once)
            .map(|once| once)
            .to("log:out")
    }
}

fn of_an_error() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .map(|order| Err::<Order, _>(Rates))
            .to("log:out")
    }
}

fn for_a_future() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .map(invoice)
            .map(|invoice| taxed(invoice, &Rates))
            .to("log:out")
    }
}

fn for_map_body() -> Route {
    route! {
        from("direct:in")
            .map_body(|_: Order| Rates)
    }
}

fn for_an_expression() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .set_header("rates", |_| Rates)
    }
}

fn main() {}
