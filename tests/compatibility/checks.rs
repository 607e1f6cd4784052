//! Strict routes, declared names, and the words with which a route accepts a warning.
//!
//! Later releases must compile and run this file unchanged.

use camel_runtime::prelude::*;

use crate::program::{Program, order};

fn mark(exchange: &mut Exchange) -> Result<(), BoxError> {
    exchange.input.headers.insert("a", exchange.input.body.to_text()?.into_owned());
    exchange.set_property("a", 1);
    Ok(())
}

#[tokio::test]
async fn a_strict_route_declares_what_it_cannot_show() {
    let routes = vec![
        route! {
            from("direct:in")
                .strict()
                .headers("id", optional = ["trace"])
                .properties(optional = ["user"])
                .process(mark, sets = ["a"], sets_properties = ["a"])
                .step(steps! { .set_header("b", 2).set_property("b", 3) }, sets = ["b"], sets_properties = ["b"])
                .to("direct:c", sets = ["c"], sets_properties = ["c"])
                .enrich("direct:c", sets = ["c"], sets_properties = ["c"])
                .set_body("${header.a}${header.b}${header.c}${header.trace}${exchangeProperty.user}")
        },
        route! { from("direct:c").strict().properties("b").set_header("c", property("b")).set_property("c", 4) },
    ];
    let program = Program::on(CamelContext::new(), routes).await;
    assert_eq!(program.answer(order(1, "x")).await, "x23");
    let refused = program.send(Message::new("no id")).await;
    assert!(matches!(refused, Err(CamelError::InvalidMessage(_))));
}

#[tokio::test]
async fn each_warning_of_the_flow_checks_can_be_allowed() {
    let policy = error_handler! { .allow(misplaced_name).redelivery(max = 0) };
    let program = Program::of(route! {
        from("direct:in")
            .strict()
            .error_handler(policy)
            .allow(misspelt_name).allow(misplaced_name).allow(missing_name).allow(no_exception)
            .allow(ticket_read).allow(ticket_left).allow(missed_claim).allow(wrong_format)
            .allow(endless_loop).allow(undeclared_name).allow(constant_key)
            .set_body("${header.id}${exception.message}")
            .step(steps! { .allow(unreachable_step).stop().set_body("never") })
    })
    .await;
    assert_eq!(program.answer(order(1, "x")).await, "1");
}
