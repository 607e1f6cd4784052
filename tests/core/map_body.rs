use camel_runtime::prelude::*;
use serde::{Deserialize, Serialize};
use support::{Running, unlocated};

#[derive(Deserialize, Serialize)]
struct Order {
    id: u128,
    items: Vec<Item>,
}

#[derive(Deserialize, Serialize)]
struct Item {
    count: u32,
}

async fn doubled(mut order: Order) -> Result<Order, BoxError> {
    tokio::task::yield_now().await;
    order.items.first_mut().ok_or("no items")?.count *= 2;
    Ok(order)
}

const ORDER: &str = r#"{"id":1234567890123456789012345,"items":[{"count":2}]}"#;

#[tokio::test]
async fn map_body_takes_functions_sync_or_async_fallible_or_not() {
    let unit = String::from("pallets");
    let running = Running::route(route! {
        from("direct:in")
            .map_body(doubled).to("mock:typed")
            .map_body(|order: Order| order.items)
            .map_body(async |items: Vec<Item>| items[0].count)
            .map_body(|count: u32| Ok(u8::try_from(count)?))
            .map_body(move |count: u8| format!("{count} {unit}"))
    })
    .await;
    assert_eq!(running.reply(Message::new(ORDER)).await, "4 pallets");
    assert_eq!(running.bodies("typed"), [ORDER.replace(":2}", ":4}")]);
    assert_eq!(
        unlocated(&running.send(Message::new(r#"{"id":1,"items":[]}"#)).await.unwrap_err()),
        "no items"
    );
}

/// It can be serialized, and is not an `Error`.
#[derive(Serialize)]
struct ApiError {
    code: u16,
}

fn halved(number: u32) -> Result<u32, ApiError> {
    if number.is_multiple_of(2) { Ok(number / 2) } else { Err(ApiError { code: 422 }) }
}

#[tokio::test]
async fn an_err_from_map_body_fails_the_exchange_though_its_type_is_not_an_error() {
    for route in [
        route! { from("direct:in").map_body(halved).to("mock:out") },
        route! { from("direct:in").map_body(async |number: u32| halved(number)).to("mock:out") },
    ] {
        let running = Running::route(route).await;
        assert_eq!(running.reply(Message::new("8")).await, "4");
        let error = running.send(Message::new("7")).await.unwrap_err();
        assert!(matches!(error, CamelError::Processor(_)), "{error:?}");
        assert_eq!(unlocated(&error), r#"the function returned an error: {"code":422}"#);
        assert_eq!(running.bodies("out"), ["4"]);
    }
}

#[tokio::test]
async fn an_err_from_map_body_fails_the_exchange_whatever_it_holds() {
    type NoJsonForm = std::collections::BTreeMap<(u8, u8), u8>;
    for route in [
        route! { from("direct:in").map_body(|_: u32| Err::<u32, _>(())) },
        route! { from("direct:in").map_body(|_: u32| Err::<u32, _>(serde_json::json!({"code": 1}))) },
        route! { from("direct:in").map_body(|_: u32| Err::<u32, _>(NoJsonForm::from([((1, 2), 3)]))) },
    ] {
        let error = Running::route(route).await.send(Message::new("7")).await.unwrap_err();
        assert!(unlocated(&error).starts_with("the function returned an error"), "{error}");
    }
}

#[tokio::test]
async fn a_body_that_does_not_parse_is_an_error_with_the_field_and_position() {
    let running = Running::route(route! { from("direct:in").map_body(doubled) }).await;
    let error =
        running.send(Message::new("{\"id\": 1,\n\"items\": [{\"count\": -1}]}")).await.unwrap_err();
    assert!(
        matches!(&error, CamelError::InvalidMessage(text) if text.contains("`items[0].count`") && text.contains("line 2")),
        "{error}"
    );
}

#[tokio::test]
async fn json_is_read_past_a_byte_order_mark_and_written_as_it_stood() {
    let running = Running::route(
        route! { from("direct:in").unmarshal(json()).to("mock:read").marshal(json()) },
    )
    .await;
    let marked = format!("\u{feff}{ORDER}");
    for bytes in [marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), marked.into_bytes()] {
        assert_eq!(running.send(Message::new(bytes)).await.unwrap().input.body, ORDER.into());
    }
    assert!(matches!(running.mock("read").received()[0].body, Body::Json(_)));
    assert!(running.send(Message::new("{\n,")).await.unwrap_err().to_string().contains("line 2"));
}
