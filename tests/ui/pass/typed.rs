//! The cure of each mistake in `typed`, under the same name.
#![deny(warnings)]
#![allow(dead_code)]

#[path = "../shop.rs"]
mod shop;
use shop::*;

#[derive(serde::Serialize)]
struct Once;

pub mod misspelt_field {
    use super::*;

    pub fn in_a_template() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .log("for ${body.customer.name}")
        }
    }

    pub fn in_a_predicate() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .filter("${body.lines[0].cents} > 100")
                .to("log:out")
        }
    }

    pub fn in_a_key() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .idempotent_consumer(json_path("$.id"))
                .to("log:out")
        }
    }

    pub fn in_a_uri() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .to("file:out?file_name=${body.id}.json")
        }
    }

    pub fn in_a_closure() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .filter(|order| order.id > 0)
                .to("log:out")
        }
    }

    pub fn in_a_column_that_is_written() -> Route {
        route! {
            from("direct:in")
                .body_as(Vec<Line>)
                .marshal(csv(columns = ["sku", "cents"]))
        }
    }

    pub fn in_a_column_that_is_read() -> Route {
        route! {
            from("direct:in")
                .split(csv_records(columns = ["sku", "cents"]), into = Line)
                .to("log:out")
        }
    }

    pub fn that_an_earlier_step_dropped() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .set_header("id", "${body.id}")
                .map(invoice)
                .log("order ${header.id}")
        }
    }

    pub fn behind_a_typed_endpoint() -> Route {
        route! {
            from(BILLING)
                .map(invoice)
                .log("${body.total}")
        }
    }

    pub fn as_an_index() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .log("${body.lines[0]}")
        }
    }

    pub fn as_a_key_of_a_map() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .log("${body.lines[0].sku}")
        }
    }
}

pub mod types_do_not_fit {
    use super::*;

    pub fn two_maps() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .map(invoice)
                .log("${body.total}")
        }
    }

    pub fn an_annotation() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .map(invoice)
                .filter(|invoice: &Invoice| invoice.total > 0)
                .to("log:out")
        }
    }

    pub fn a_predicate() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .map(invoice)
                .filter(is_large)
                .to("log:out")
        }
    }

    pub fn the_state() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .map(invoice)
                .map(taxed, state = std::sync::Arc::new(Rates))
        }
    }

    pub fn an_endpoint() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .to(BILLING)
        }
    }

    pub fn a_fragment() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .step(pricing())
        }
    }

    pub fn an_answer() -> Route {
        route! {
            from(BILLING)
                .validate("${body.id} > 0")
                .map(invoice)
        }
    }

    pub fn a_reply() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .enrich(BILLING, reply = Invoice, combine = |order, _| order)
        }
    }
}

pub mod paths_disagree {
    use super::*;

    pub fn after_a_body_that_does_not_fit() -> Route {
        route! {
            from("direct:in")
                .on_exception(CamelError, matches = CamelError::Endpoint(_), continued = true) { .log("failed") }
                .body_as(Order)
                .log("${body.id}")
        }
    }

    pub fn after_a_filter() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .filter("${body.id} > 0") { .map(invoice).log("${body.total}") }
        }
    }

    pub fn after_a_choice() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .choice() { .when("${body.id} > 0") { .map(invoice) }.otherwise() { .stop() } }
                .map(|invoice| invoice.total)
        }
    }

    pub fn after_a_duplicate() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .idempotent_consumer("${body.id}") { .map(invoice) }
                .on_duplicate() { .stop() }
                .log("${body.total}")
        }
    }

    pub fn after_a_catch() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .do_try() { .map(invoice) }
                .do_catch(CamelError) { .map(|_| Invoice { total: 0 }) }
                .log("${body.total}")
        }
    }

    pub fn after_a_handler_that_continues() -> Route {
        route! {
            from("direct:in")
                .on_exception(std::io::Error, handled = true) { .log("failed") }
                .body_as(Order)
                .map(invoice)
                .log("${body.total}")
        }
    }

    pub fn in_the_next_round() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .loop(2) { .map(|order| Order { id: order.id + 1, ..order }) }
        }
    }
}

pub mod whole_or_part {
    use super::*;

    pub fn results_as_parts() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .split(|order| u8::try_from(order.id).map(|id| vec![id]))
                .to("log:out")
        }
    }

    pub fn a_field_of_a_ticket_in_a_strict_route() -> Route {
        route! {
            from("direct:in")
                .strict()
                .body_as(Order)
                .claim_check(Set, "o-${body.id}")
                .log("${body}")
        }
    }

    pub fn a_batch_as_one_item() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .aggregate("all") { .log("${body[0].id}") }
        }
    }

    pub fn a_part_as_the_whole() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .split("${body.lines}")
                .log("${body.sku}")
        }
    }

    pub fn a_split_of_what_is_no_list() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .split(|order| &order.lines)
                .to("log:out")
        }
    }

    pub fn a_field_of_a_ticket() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .claim_check(Set, "o-${body.id}")
                .log(|ticket| ticket.key())
        }
    }

    pub fn a_ticket_as_its_payload() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .claim_check(Set, "o-${body.id}")
                .claim_check(Get, body())
                .map(invoice)
        }
    }

    pub fn a_value_as_xml() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .set_header("id", "${body.id}")
        }
    }

    pub fn a_value_as_lines() -> Route {
        route! {
            from("direct:in")
                .body_as(String)
                .split(lines())
                .to("log:out")
        }
    }
}

pub mod body_is_lost {
    use super::*;

    pub fn by_a_semicolon_in_an_expression() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .set_body(|order| order.id)
        }
    }

    pub fn by_none() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .map(|order| order.customer.ok_or("no customer"))
                .to("log:out")
        }
    }

    pub fn by_a_semicolon() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .map(|order| invoice(order))
                .to("log:out")
        }
    }

    pub fn by_an_enrich() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .enrich("direct:customer", reply = Customer, combine = |order, customer| Order { customer: Some(customer), ..order })
                .to("log:out")
        }
    }

    pub fn by_an_enrich_with_no_combine() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .to("direct:customer")
                .body_as(Customer)
                .to("log:out")
        }
    }
}

pub mod no_type {
    use super::*;

    pub fn for_such_a_path_after_a_rust_value() -> Route {
        route! {
            from("direct:in")
                .strict()
                .body_as(Order)
                .to(BILLING)
                .log("${body.total}")
        }
    }

    pub fn for_a_path_in_a_strict_route() -> Route {
        route! {
            from("direct:in")
                .strict()
                .body_as(Order)
                .to("direct:check")
                .body_as(Invoice)
                .log("${body.total}")
        }
    }

    pub fn at_the_start() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .map(invoice)
                .log("${body.total}")
        }
    }

    pub fn after_a_call() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .to("direct:check")
                .body_as(Order)
                .map(invoice)
        }
    }

    pub fn after_an_endpoint_with_no_types() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .to(Direct::<Order, Order>::typed("check"))
                .map(|order| order.id)
        }
    }

    pub fn for_a_closure_over_both() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .filter(|order, exchange| order.id > 0 && exchange.error().is_none())
                .to("log:out")
        }
    }

    pub fn where_there_is_one() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .filter(|_, exchange| exchange.input.headers.is_empty())
                .to("log:out")
        }
    }

    pub fn but_a_string() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .map(invoice)
        }
    }

    pub fn after_a_misspelt_step() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .map(|order| invoice(order))
                .filter(|invoice| invoice.total > 0)
                .to("log:out")
        }
    }
}

pub mod missing_derive {
    use super::*;

    pub fn to_copy() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .map(|_| Once)
                .to("log:out")
        }
    }

    pub fn for_a_future() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .map(invoice)
                .map(async |invoice| taxed(invoice, &Rates).await)
                .to("log:out")
        }
    }

    pub fn for_map_body() -> Route {
        route! {
            from("direct:in")
                .map_body(invoice)
        }
    }

    pub fn for_an_expression() -> Route {
        route! {
            from("direct:in")
                .body_as(Order)
                .set_header("lines", |order| &order.lines)
        }
    }
}

fn main() {}
