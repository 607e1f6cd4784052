#[path = "../shop.rs"]
mod shop;
use shop::*;

fn a_batch_as_one_item() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .aggregate("all") { .log("${body.id}") }
    }
}

fn a_part_as_the_whole() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .split("${body.lines}")
            .log("${body.id}")
    }
}

fn a_split_of_what_is_no_list() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .split("${body.customer}")
            .to("log:out")
    }
}

fn a_field_of_a_ticket() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .claim_check(Set, "o-${body.id}")
            .log("${body.id}")
    }
}

fn a_ticket_as_its_payload() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .claim_check(Set, "o-${body.id}")
            .map(invoice)
    }
}

fn a_value_as_xml() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .set_header("id", xpath("/order/@id"))
    }
}

fn a_value_as_lines() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .split(lines())
            .to("log:out")
    }
}

fn results_as_parts() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .split(|order| vec![u8::try_from(order.id).map_err(|error| error.to_string())])
            .to("log:out")
    }
}

fn a_field_of_a_ticket_in_a_strict_route() -> Route {
    route! {
        from("direct:in")
            .strict()
            .body_as(Order)
            .claim_check(Set, "o-${body.id}")
            .log("${body.id}")
    }
}

fn main() {}
