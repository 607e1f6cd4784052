use std::collections::BTreeMap;
use std::sync::Arc;

use camel_runtime::BodyStream;
use support::{Running, unlocated};

use super::*;

async fn renumbered(mut order: Order) -> Result<Order, std::io::Error> {
    tokio::task::yield_now().await;
    order.id += 1;
    Ok(order)
}

#[tokio::test]
async fn three_maps_and_two_sinks_parse_once_write_once_and_clone_nothing() {
    let running = Running::route(route! {
        from("direct:in")
            .dead_letter("mock:dead")
            .body_as(Order)
            .map(|order| Order { id: order.id * 10, ..order })
            .map(renumbered)
            .map(async |order| Order { id: order.id * 10, ..order })
            .filter(|order| order.id == 710)
            .to("mock:first")
            .set_header("customer", "${body.customer_id}")
            .to("mock:second")
    })
    .await;
    let expected = ORDER.replace(":7,", ":710,");
    assert_eq!(running.reply(order()).await, expected);
    assert_eq!(counts(), Counts { parsed: 1, written: 1, cloned: 0 });
    assert_eq!([running.bodies("first"), running.bodies("second")], [[expected.as_str()]; 2]);
    assert_eq!(running.mock("second").received_as::<Order>().unwrap()[0].id, 710);
    assert!(running.mock("second").received_as::<Invoice>().is_err());
}

struct Rates {
    percent: u64,
}

async fn taxed(invoice: Invoice, rates: &Rates) -> Invoice {
    tokio::task::yield_now().await;
    Invoice { total: invoice.total * rates.percent / 100, ..invoice }
}

fn stamp(exchange: &mut Exchange, rates: &Rates) -> Result<(), CamelError> {
    exchange.input.body = format!("{} at {}", exchange.input.body.to_text()?, rates.percent).into();
    Ok(())
}

#[tokio::test]
async fn map_takes_every_kind_of_function_and_an_arc_serves_as_state() {
    let rates = Arc::new(Rates { percent: 200 });
    let unit = String::from("cents");
    let running = Running::route(route! {
        from("direct:in")
            .body_as(Order)
            .map(invoice)
            .map(taxed, state = Arc::clone(&rates))
            .map(|invoice, rates| invoice.total + rates.percent, state = Arc::clone(&rates))
            .map(async |total, rates: &Rates| total + rates.percent, state = Arc::clone(&rates))
            .map(|total| async move { total + 1 })
            .map(|total| Ok(u16::try_from(total)?))
            .map(u32::from)
            .map(|total: u32| {
                if total == 0 {
                    return Err("nothing to pay");
                }
                Ok(total)
            })
            .map(move |total| format!("{total} {unit}"))
            .process(stamp, state = Arc::clone(&rates))
            .process(|exchange, rates: &Rates| Ok(stamp(exchange, rates)?), state = rates)
    })
    .await;
    assert_eq!(running.reply(order()).await, "1101 cents at 200 at 200");
}

#[tokio::test]
async fn an_err_of_any_type_is_a_failure() {
    #[derive(Serialize)]
    struct Refusal {
        code: u8,
    }
    let running = Running::route(route! {
        from("direct:in")
            .body_as(u8)
            .map(|code| if code == 0 { Err(Refusal { code }) } else { Ok(code) })
            .map(|code| code.checked_mul(2).ok_or("too large"))
            .to("mock:out")
    })
    .await;
    let failure =
        async |body: &str| unlocated(&running.send(Message::new(body)).await.unwrap_err());
    assert_eq!(failure("0").await, r#"the function returned an error: {"code":0}"#);
    assert_eq!(failure("200").await, "too large");
    assert!(running.bodies("out").is_empty());
}

fn is_large(order: &Order) -> bool {
    order.lines.len() > 1
}

fn is_urgent(exchange: &Exchange) -> bool {
    exchange.input.headers.get("urgent").is_some()
}

fn is_ours(order: &Order, exchange: &Exchange) -> bool {
    exchange.input.headers.get("shop").and_then(Value::as_str) == Some(&order.customer_id)
}

fn customer(order: &Order) -> &str {
    &order.customer_id
}

#[tokio::test]
async fn predicates_and_expressions_take_the_value_and_may_borrow_from_it() {
    #[derive(Serialize)]
    enum Size {
        Large,
    }
    let running = Running::route(route! {
        from("direct:in")
            .body_as(Order)
            .filter(is_large).filter(is_urgent).filter(is_ours)
            .validate(|order, exchange| order.id == 7 && is_urgent(exchange))
            .filter(|exchange: &Exchange| exchange.input.body.to_text().is_ok_and(|text| text == ORDER))
            .set_header("a", customer)
            .set_header("b", |order| &order.customer_id)
            .set_header("c", |order| Some(order.lines.first()?.sku.as_str()))
            .set_header("d", |order: &Order| Ok(u8::try_from(order.id)?))
            .set_header("e", |_| Size::Large)
            .set_header("f", |order| &order.lines[1])
            .set_body("${header.a} ${header.b} ${header.c} ${header.d} ${header.e} ${header.f}")
    })
    .await;
    let urgent = order().with_header("urgent", true);
    assert_eq!(
        running.reply(urgent.clone().with_header("shop", "c1")).await,
        r#"c1 c1 a 7 Large {"sku":"b","cents":250}"#
    );
    assert_eq!(running.reply(urgent.with_header("shop", "c2")).await, ORDER);
}

#[tokio::test]
async fn a_body_that_does_not_fit_is_invalid_and_names_the_field() {
    let running = Running::route(route! { from("direct:in").body_as(Order).to("mock:out") }).await;
    for (body, problem) in [
        (ORDER.replace("250", "-1"), "Order at `lines[1].cents`: invalid value: integer `-1`"),
        (ORDER.replace("customerId", "x"), "missing field `customerId`"),
        (String::new(), "invalid type: null"),
        ("[".repeat(100_000), "cannot be read as"),
    ] {
        let error = running.send(Message::new(body)).await.unwrap_err();
        assert!(matches!(error, CamelError::InvalidMessage(_)), "{error:?}");
        assert!(error.to_string().contains(problem), "{error}");
    }
    assert!(running.bodies("out").is_empty());
}

#[tokio::test]
async fn json_is_read_from_text_bytes_and_streams_with_or_without_a_byte_order_mark() {
    let running = Running::route(route! { from("direct:in").body_as(Order).map(invoice) }).await;
    let marked = format!("\u{feff}{ORDER}\r\n");
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let stream = BodyStream::once(ORDER.as_bytes(), 1000);
    for body in [Body::from(&marked), marked.as_bytes().into(), utf16.into(), stream.into()] {
        assert_eq!(running.reply(Message::new(body)).await, INVOICE);
    }
}

#[tokio::test]
async fn a_string_is_plain_text_both_ways_even_if_it_looks_like_json() {
    let running =
        Running::route(route! { from("direct:in").body_as(String).map(|text| text) }).await;
    for text in ["plain", "12", r#""quoted""#, "null", ""] {
        assert_eq!(running.reply(Message::new(text)).await, text);
        assert_eq!(running.reply(Message::new(text.as_bytes())).await, text);
    }
}

#[tokio::test]
async fn sinks_processors_and_producers_get_json_and_never_the_value() {
    let running = Running::routes([
        route! {
            from("direct:in")
                .body_as(Order).to("mock:out")
                .map(invoice)
                .process(|exchange| {
                    assert!(matches!(exchange.input.body, Body::Json(_)));
                    Ok(())
                })
                .body_as(Invoice).to("direct:untyped")
                .body_as(Invoice).stop()
        },
        route! { from("direct:untyped").validate(|exchange| matches!(exchange.input.body, Body::Json(_))) },
    ])
    .await;
    assert!(matches!(running.send(order()).await.unwrap().input.body, Body::Json(_)));
    assert!(matches!(running.mock("out").received()[0].body, Body::Json(_)));
}

#[tokio::test]
async fn a_value_with_no_json_fails_where_it_leaves_and_is_a_dead_letter_as_it_came() {
    let running = Running::route(route! {
        from("direct:in")
            .dead_letter("mock:dead")
            .body_as(u8)
            .map(|key| BTreeMap::from([((key, key), 1)]))
            .to("mock:out")
    })
    .await;
    _ = running.send(Message::new("1")).await;
    assert!(running.bodies("out").is_empty());
    let [dead] = &running.mock("dead").received()[..] else { panic!() };
    assert_eq!(support::text(dead), "1");
    assert!(
        dead.headers
            .get("CamelFailureError")
            .unwrap()
            .to_string()
            .contains("cannot be written as JSON")
    );
}

#[tokio::test]
async fn paths_that_agree_go_on_typed() {
    let running = Running::route(route! {
        from("direct:in")
            .body_as(Order)
            .choice() {
                .when("${body.id} == 0") { .stop() }
                .when(|order| order.id == 1) { .fail("refused") }
                .when("${body.id} == 2") { .map(|order| Invoice { order: order.id, total: 0 }) }
                .otherwise() { .map(invoice) }
            }
            .filter("${body.total} > 100") { .map(|invoice| Invoice { total: 100, ..invoice }) }
            .loop_while("${body.total} < 400") { .map(|invoice| Invoice { total: invoice.total + 150, ..invoice }) }
            .map(|invoice| invoice.total)
    })
    .await;
    assert_eq!(running.reply(order()).await, "400");
    assert_eq!(running.reply(Message::new(ORDER.replace(":7,", ":2,"))).await, "450");
}

/// Repeats some steps once for each `x`.
macro_rules! repeated {
    ([] $steps:tt $($done:tt)*) => { route! { from("direct:in").redelivery().body_as(Invoice) $($done)* } };
    ([x $($more:tt)*] { $($steps:tt)* } $($done:tt)*) => {
        repeated!([$($more)*] { $($steps)* } $($done)* $($steps)*)
    };
}

#[tokio::test]
async fn three_hundred_typed_steps_compile_with_no_recursion_limit() {
    let route = repeated!([x x x x x x x x x x x x x x x x x x x x x x x x x x x x x x] {
        .set_header("a", "${body.total}")
        .map(|invoice| (invoice.order, invoice.total))
        .map(async |(order, total)| Invoice { order, total: total + 1 })
        .claim_check(Set, "${exchangeId}")
        .log(Debug, |ticket| ticket.key())
        .claim_check(GetAndRemove, body())
        .validate(|invoice| invoice.order == 7)
        .set_property("b", |invoice| invoice.total)
        .remove_header("a")
        .to("mock:out")
    });
    assert_eq!(
        Running::route(route).await.reply(Message::new(INVOICE)).await,
        INVOICE.replace("350", "380")
    );
}
