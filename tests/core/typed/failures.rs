use std::io;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use camel_runtime::endpoint::Direct;
use support::{MemoryBroker, Running};

use super::*;

/// Spoils its order, and fails the first two times.
fn flaky(mut order: Order, runs: &AtomicU32) -> Result<Invoice, io::Error> {
    order.id += 1;
    match runs.fetch_add(1, Relaxed) {
        0 => Err(io::Error::other("busy")),
        1 => panic!("very busy"),
        _ => Ok(invoice(order)),
    }
}

fn refused(_: Order) -> Result<Invoice, io::Error> {
    Err(io::Error::other("no prices"))
}

#[tokio::test(start_paused = true)]
async fn each_retry_gets_the_value_as_it_was_before_the_step() {
    let running = Running::route(route! {
        from("direct:in").redelivery(max = 3).body_as(Order).map(flaky, state = AtomicU32::new(0)).to("mock:out")
    })
    .await;
    running.mock("out").fail_next(1, "full");
    assert_eq!(running.reply(order()).await, r#"{"order":8,"total":350}"#);
    assert_eq!(running.bodies("out").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_dead_letter_is_the_message_as_it_came_and_a_handler_sees_the_failed_steps_input() {
    let broker = MemoryBroker::default();
    let context = CamelContext::new();
    context.add_route(route! {
        from(broker.clone())
            .on_exception(io::Error, when = |exchange| matches!(exchange.input.body, Body::Json(_))) { .to("mock:handler") }
            .dead_letter("mock:dead")
            .body_as(Order)
            .map(|order| Order { id: 8, ..order })
            .map(refused)
    }).unwrap();
    context.start().await.unwrap();
    let sent = format!("{ORDER} ");
    broker.publish(Message::new(&sent));
    broker.publish(Message::new("not an order"));
    broker.drained().await;
    assert_eq!(support::bodies(&context.mock("handler")), [ORDER.replace(":7,", ":8,")]);
    assert_eq!(support::bodies(&context.mock("dead")), [&sent, "not an order"]);
}

#[tokio::test(start_paused = true)]
async fn a_catch_or_fallback_is_typed_and_gets_the_value_that_the_failed_step_took() {
    const PRICES: Direct<Order, Invoice> = Direct::typed("prices");
    let running = Running::routes([
        route! {
            from("direct:in")
                .body_as(Order)
                .multicast(collect = true) {
                    .do_try() { .map(refused) } .do_catch(io::Error, when = "${body.id} == 7") { .map(invoice) } .do_finally() { .log(Debug, "done") }
                    .do_try() { .to(PRICES) } .do_catch(CamelError) { .map(invoice) }
                    .circuit_breaker() { .map(invoice).fail("down") } .on_fallback() { .map(invoice) }
                }
                .map(|invoices| invoices.iter().map(|invoice| invoice.total).sum::<u64>())
        },
        route! { from(PRICES).map(|order| order.lines).fail("down") },
    ])
    .await;
    assert_eq!(running.reply(order()).await, "1050");
}

#[tokio::test(start_paused = true)]
async fn with_nothing_else_holding_it_the_value_still_outlives_a_failure_or_a_timeout() {
    let running = Running::route(route! {
        from("direct:in")
            .body_as(Order)
            .do_try() { .map(refused) } .do_catch(io::Error) { .map(invoice) }
            .do_try() { .timeout("1s") { .map(async |_| std::future::pending::<Invoice>().await) } }
            .do_catch(CamelError) { .map(|invoice| Invoice { order: 0, ..invoice }) }
    })
    .await;
    assert_eq!(running.reply(order()).await, r#"{"order":0,"total":350}"#);
}

#[tokio::test]
async fn a_handler_that_continues_hands_the_value_on() {
    let running = Running::route(route! {
        from("direct:in")
            .on_exception(io::Error, continued = true) { .to("mock:handler") }
            .body_as(Order)
            .map(|order| refused(order.clone()).map(|_| order))
            .set_body("${body.customer_id}")
    })
    .await;
    assert_eq!(running.reply(order()).await, "c1");
    assert_eq!(running.bodies("handler"), [ORDER]);
}

#[tokio::test]
async fn a_type_that_the_compiler_could_not_foresee_fails_the_step_that_needs_another() {
    let policy =
        error_handler! { .on_exception(io::Error, continued = true) { .log(Debug, "skipped") } };
    let running = Running::route(route! {
        from("direct:in").error_handler(policy).body_as(Order).to("mock:replies").map(refused).map(|invoice| invoice.total)
    })
    .await;
    let error = running.send(order()).await.unwrap_err().to_string();
    assert!(
        error.contains("typed::Order` where a `") && error.contains("Invoice` is needed"),
        "{error}"
    );

    running.mock("replies").reply_with(|exchange| {
        exchange.input.body = "other".into();
        Ok(())
    });
    let error = running.send(order()).await.unwrap_err().to_string();
    assert!(error.contains("the body is untyped where"), "{error}");
}
