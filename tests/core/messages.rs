use std::io::Cursor;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use camel_runtime::prelude::*;
use camel_runtime::{BodyStream, Integer, Json};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde::{Deserialize, Serialize};
use support::Running;
use tokio::io::AsyncReadExt;

#[test]
fn headers_ignore_case_and_keep_the_first_spelling() {
    let mut headers =
        Message::default().with_header("Order-Id", 1).with_header("ORDER-ID", 2).headers;
    assert_eq!(headers.iter().collect::<Vec<_>>(), [("Order-Id", &Value::from(2))]);
    assert_eq!(headers.remove("order-id"), Some(2.into()));
    assert!(headers.is_empty());
}

#[test]
fn a_name_may_repeat_and_insert_replaces_all_its_values() {
    let mut headers = Headers::new();
    headers.append("via", "a");
    headers.append("VIA", "b");
    assert_eq!(headers.get("via"), Some(&"b".into()));
    assert_eq!(headers.get_all("Via").map(Value::to_string).collect::<Vec<_>>(), ["a", "b"]);
    headers.insert("via", "c");
    assert_eq!((headers.len(), headers.get("via")), (1, Some(&"c".into())));
}

#[test]
fn parse_reads_text_and_numbers_and_names_the_header_that_fails() {
    let headers = Message::default().with_header("a", "7").with_header("b", 300).headers;
    assert_eq!(headers.parse::<u8>("a").unwrap(), 7);
    assert_eq!(headers.parse::<String>("b").unwrap(), "300");
    for name in ["b", "missing"] {
        let error = headers.parse::<u8>(name).unwrap_err();
        assert!(error.to_string().contains(&format!("`{name}`")), "{error}");
    }
}

#[test]
fn a_number_remembers_its_width_and_equals_its_value() {
    assert!(matches!(Value::from(7_i16), Value::Integer(Integer::I16(7))));
    assert_eq!(Value::from(7_i16), Value::from(7_u64));
    assert_eq!(Value::from(u64::MAX).as_i64(), None);
}

#[test]
fn cloning_a_body_shares_its_payload() {
    let long = "7".repeat(4096);
    let xml = Body::Xml(long.clone().into());
    for body in [
        long.clone().into(),
        long.clone().into_bytes().into(),
        xml,
        long.parse::<Json>().unwrap().into(),
    ] {
        let clone: Body = Body::clone(&body);
        assert_eq!(clone.to_bytes().unwrap().as_ptr(), body.to_bytes().unwrap().as_ptr());
    }
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
struct Order {
    id: u128,
}

#[test]
fn a_body_converts_to_and_from_json() {
    let order = Order { id: 10_u128.pow(30) + 1 };
    let body = Body::from_json(&order).unwrap();
    assert_eq!(body.json::<Order>().unwrap(), order);
    assert_eq!(Body::from(body.to_bytes().unwrap()).json::<Order>().unwrap(), order);
    assert_eq!(Body::from(serde_json::json!({"id": 1})).to_text().unwrap(), r#"{"id":1}"#);
    assert!(matches!(Body::from("{").json::<Order>(), Err(CamelError::InvalidMessage(_))));
    assert!(matches!(Body::from(&[0xff]).to_text(), Err(CamelError::InvalidMessage(_))));
}

#[tokio::test]
async fn a_one_shot_stream_is_read_once_and_shared_by_its_clones() {
    let body = Body::from(BodyStream::once(Cursor::new("payload"), 7));
    let running = Running::route(route! { from("direct:in").set_body("<${body}>") }).await;
    for _ in 0..2 {
        assert_eq!(running.reply(Message::new(body.clone())).await, "<payload>");
    }
}

#[tokio::test]
async fn a_stream_over_its_limit_is_a_clear_error_each_time() {
    let body = Body::from(BodyStream::once(Cursor::new("payload"), 6));
    for _ in 0..2 {
        let error = body.load().await.unwrap_err();
        assert!(
            matches!(&error, CamelError::LimitExceeded(text) if text.contains('6')),
            "{error:?}"
        );
    }
}

#[tokio::test]
async fn a_reopening_stream_is_replayed_past_its_limit() {
    let opened = Arc::new(AtomicUsize::new(0));
    let counted = opened.clone();
    let open = move || {
        counted.fetch_add(1, SeqCst);
        async { Ok(Cursor::new("payload")) }
    };
    let stream = BodyStream::reopening(open, 1);
    for _ in 0..2 {
        let mut read = String::new();
        stream.open().await.unwrap().read_to_string(&mut read).await.unwrap();
        assert_eq!(read, "payload");
    }
    assert_eq!(opened.load(SeqCst), 2);
}

fn value() -> impl Strategy<Value = Value> {
    prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i8>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        (-1e9_f32..1e9).prop_map(Value::from),
        (-1e99..1e99).prop_map(Value::from),
        any::<String>().prop_map(Value::from),
        any::<Vec<u8>>().prop_map(Value::from),
        any::<Vec<String>>().prop_map(|list| serde_json::json!(list).into()),
    ]
}

fn message() -> impl Strategy<Value = Message> {
    (value(), prop::collection::vec(("[a-cA-C]{1,2}", value()), 0..6)).prop_map(
        |(body, headers)| {
            let mut message = Message::new(body);
            for (name, value) in headers {
                message.headers.append(name, value);
            }
            message
        },
    )
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_codec_keeps_every_type_width_and_repeat(message in message()) {
        let decoded = Message::decode(&message.encode().unwrap()).unwrap();
        prop_assert_eq!(format!("{decoded:?}"), format!("{message:?}"));
        prop_assert_eq!(decoded, message);
    }

    #[test]
    fn no_stored_byte_panics_the_codec(message in message(), at: prop::sample::Index, byte: u8) {
        let mut stored = message.encode().unwrap();
        let at = at.index(stored.len());
        prop_assert!(Message::decode(&stored[..at]).is_err());
        stored[at] = byte;
        _ = Message::decode(&stored);
    }
}

#[tokio::test]
async fn a_body_whose_fields_were_read_is_freed_with_its_message() {
    struct Payload(Arc<str>);
    impl AsRef<[u8]> for Payload {
        fn as_ref(&self) -> &[u8] {
            self.0.as_bytes()
        }
    }
    let running = Running::route(route! { from("direct:in").set_body("${body.id}") }).await;
    let text: Arc<str> = format!(r#"{{"id":7{:1000}}}"#, "").into();
    let body = bytes::Bytes::from_owner(Payload(Arc::clone(&text)));
    assert_eq!(running.reply(Message::new(body)).await, "7");
    assert_eq!(Arc::strong_count(&text), 1);
}

/// The allocator tends to give each of these bodies the address of the one before it.
#[tokio::test]
async fn fields_are_not_read_at_the_places_that_they_had_in_an_earlier_body() {
    let running =
        Running::route(route! { from("direct:in").set_body("${body.a}-${body.b}") }).await;
    let kinds: [fn(&str) -> Body; 3] = [
        |text| text.into(),
        |text| text.as_bytes().into(),
        |text| text.parse::<Json>().unwrap().into(),
    ];
    for body_of in kinds {
        for indent in 0..50 {
            let fields = format!(r#"{:indent$}"a":{indent},"b":true"#, "");
            let body = body_of(&format!("{{{fields:1000}}}"));
            assert_eq!(running.reply(Message::new(body)).await, format!("{indent}-true"));
        }
    }
}
