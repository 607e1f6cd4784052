#[path = "../shop.rs"]
mod shop;
use shop::*;

fn in_a_template() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .log("for ${body.customer.nam}")
    }
}

fn in_a_predicate() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .filter("${body.lines[0].cent} > 100")
            .to("log:out")
    }
}

fn in_a_key() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .idempotent_consumer(json_path("$.order_id"))
            .to("log:out")
    }
}

fn in_a_uri() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .to("file:out?file_name=${body.number}.json")
    }
}

fn in_a_closure() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .filter(|order| order.total > 0)
            .to("log:out")
    }
}

fn in_a_column_that_is_written() -> Route {
    route! {
        from("direct:in")
            .body_as(Vec<Line>)
            .marshal(csv(columns = ["sku", "cent"]))
    }
}

fn in_a_column_that_is_read() -> Route {
    route! {
        from("direct:in")
            .split(csv_records(columns = ["skew", "cents"]), into = Line)
            .to("log:out")
    }
}

fn that_an_earlier_step_dropped() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .map(invoice)
            .log("order ${body.id}")
    }
}

fn behind_a_typed_endpoint() -> Route {
    route! {
        from(BILLING)
            .log("${body.total}")
            .map(invoice)
    }
}

fn as_an_index() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .log("${body.customer[0]}")
    }
}

fn as_a_key_of_a_map() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .log("${body.first-line}")
    }
}

fn main() {}
