use std::collections::HashMap;

use camel_runtime::endpoint::Direct;
use support::Running;

use super::*;

#[derive(Serialize, Deserialize)]
struct Event {
    r#type: Kind,
    amount: f64,
    large: u64,
    gift: Option<Box<Gift>>,
    tags: Option<Vec<Option<String>>>,
    labels: HashMap<String, i8>,
    extra: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
enum Kind {
    Paid,
}

#[derive(Serialize, Deserialize)]
struct Gift {
    note: Option<String>,
    wrapped: bool,
}

/// The same steps after a `body_as`, with none, and after an endpoint that turns out to have no types.
macro_rules! three_ways {
    ($($steps:tt)*) => {[
        route! { from("direct:in").body_as(Event) $($steps)* },
        route! { from("direct:in") $($steps)* },
        route! { from(Direct::new("in")) $($steps)* },
    ]};
}

#[tokio::test]
async fn a_path_gives_what_it_gives_from_json() {
    let full = r#"{"type":"Paid","amount":1.5,"large":18446744073709551615,"gift":{"note":"hi","wrapped":true},
        "tags":["a",null,"c"],"labels":{"x-y":-1},"extra":{"deep":[1,{"er":2}]}}"#;
    let bare = r#"{"type":"Paid","amount":0.25,"large":1,"gift":null,"tags":null,"labels":{},"extra":null}"#;
    let routes = three_ways! {
        .set_header("gift", json_path("$.gift"))
        .filter("${body.gift.wrapped} && ${body.amount} > 1") { .set_header("wrapped", "yes") }
        .set_body("${body.type}|${body.amount}|${body.large}|${body.gift.note}|${body.tags[0]}|${body.tags[1]}|${body.tags[last]}|${body.tags[9]}|${body.labels['x-y']}|${body.extra['deep'][1]['er']}|${header.gift}|${header.wrapped}")
    };
    for route in routes {
        let running = Running::route(route).await;
        assert_eq!(
            running.reply(Message::new(full)).await,
            r#"Paid|1.5|18446744073709551615|hi|a||c||-1|2|{"note":"hi","wrapped":true}|yes"#
        );
        assert_eq!(running.reply(Message::new(bare)).await, "Paid|0.25|1|||||||||");
    }
}

#[tokio::test]
async fn a_key_from_a_typed_body_is_the_key_from_its_json() {
    let context = CamelContext::new();
    let keys = std::sync::Arc::new(MemoryIdempotentRepository::default());
    let running = Running::on(context, [route! {
        from("direct:in")
            .allow(early_completion)
            .idempotent_consumer("${body.customerId}/${body.id}", repository = keys, namespace = "n", completion_eager = true) { .to("mock:untyped") }
            .body_as(Order)
            .idempotent_consumer("${body.customer_id}/${body.id}", repository = keys, namespace = "n") { .to("mock:typed") }
            .on_duplicate() { .map(invoice).to("mock:duplicate") }
    }])
    .await;
    running.send(order()).await.unwrap();
    assert!(running.bodies("typed").is_empty());
    assert_eq!(running.bodies("duplicate"), [INVOICE]);
}

#[tokio::test]
async fn a_path_in_a_uri_reads_the_rust_field_while_the_sink_gets_json() {
    let folder = tempfile::tempdir().unwrap();
    let context = CamelContext::new();
    context.set_property("out", folder.path().to_str().unwrap());
    let running = Running::on(
        context,
        [route! {
            from("direct:in")
                .body_as(Order)
                .to("file:{{out}}?file_name=${body.customer_id}.json")
                .wire_tap("file:{{out}}?file_name=${body.lines[0].sku}.json")
                .map(invoice)
        }],
    )
    .await;
    assert_eq!(running.reply(order()).await, INVOICE);
    running.stop().await.unwrap();
    for name in ["c1.json", "a.json"] {
        assert_eq!(std::fs::read_to_string(folder.path().join(name)).unwrap(), ORDER);
    }
}

#[tokio::test]
async fn text_that_no_variant_of_an_enum_has_is_a_fault_at_start() {
    let faults = support::start_faults([route! {
        from("direct:in")
            .body_as(Event)
            .filter("${body.type} == 'Paid' && ${body.gift.note} == 'PAID'") { .log("right") }
            .filter("${body.type} != 'PAID'") { .log("wrong") }
            .filter("${body.type} in 'Paid,Sent'") { .log("wrong") }
    }])
    .await;
    assert_eq!(faults.len(), 2, "{faults:?}");
    assert!(
        faults[0].contains("never `PAID`, since serde spells its variants `Paid`"),
        "{faults:?}"
    );
    assert!(faults[1].contains("never `Sent`"), "{faults:?}");
}
