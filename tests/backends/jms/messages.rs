//! What crosses the broker.

use camel_runtime::prelude::*;
use camel_runtime::{Float, Integer};
use fe2o3_amqp::types::messaging::{
    AmqpValue, ApplicationProperties, Footer, Header, Message as AmqpMessage, SerializableBody,
};
use fe2o3_amqp::types::primitives::{LazyValue, Value as AmqpField};
use fe2o3_amqp::{Connection, Receiver, Sender, Session};
use support::servers::{Artemis, eventually};
use support::{or_skip, text};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::{arrived, texts};

async fn round_trip_with_java(client: &'static str) {
    let broker = or_skip!(Artemis::shared());
    let (out, back) = (format!("java.{client}.out"), format!("java.{client}.back"));
    let route = route! {
        from(endpoint::Jms::queue(&out)).allow(poison_message).to("mock:seen").to(endpoint::Jms::queue(&back))
    };
    let context = broker.run([route]).await;
    let mut peer = Artemis::java("Peer");
    peer.args([client, &broker.port.to_string(), &out, &back]);
    let report = tokio::task::spawn_blocking(move || peer.output().unwrap()).await.unwrap();
    assert_eq!(
        String::from_utf8_lossy(&report.stdout),
        "checked\n",
        "{}",
        String::from_utf8_lossy(&report.stderr)
    );

    let [text, bytes] = context.mock("seen").received().try_into().unwrap();
    assert_eq!((&text.body, &bytes.body), (&"héllo 🐪".into(), &Body::from(&[0, 0xff, 7])));
    assert_eq!(bytes.headers.get("JMSReplyTo"), Some(&"topic:news".into()));
    let expected: [(&str, Value); 14] = [
        ("aBool", true.into()),
        ("aByte", Value::Integer(Integer::I8(-8))),
        ("aShort", Value::Integer(Integer::I16(16))),
        ("anInt", Value::Integer(Integer::I32(32))),
        ("aLong", Value::Integer(Integer::I64(64))),
        ("aFloat", Value::Float(Float::F32(0.1))),
        ("aDouble", Value::Float(Float::F64(0.1))),
        ("aText", "héllo".into()),
        ("JMSCorrelationID", "order-7".into()),
        ("JMSReplyTo", "queue:replies".into()),
        ("JMSType", "order".into()),
        ("JMSPriority", 7.into()),
        ("JMSRedelivered", false.into()),
        ("JMSXDeliveryCount", 1.into()),
    ];
    for (name, value) in expected {
        assert_eq!(format!("{:?}", text.headers.get(name)), format!("{:?}", Some(value)), "{name}");
    }
    let time = |name| text.headers.parse::<i64>(name).unwrap();
    assert!((time("JMSExpiration") - time("JMSTimestamp") - 3_600_000).abs() < 1000);
    assert!(text.headers.parse::<String>("JMSMessageID").unwrap().starts_with("ID:"));
    context.stop().await.unwrap();
}

#[tokio::test]
async fn messages_cross_intact_to_and_from_qpid_jms() {
    round_trip_with_java("qpid").await;
}

#[tokio::test]
async fn messages_cross_intact_to_and_from_the_artemis_client() {
    round_trip_with_java("core").await;
}

#[tokio::test]
async fn every_kind_of_body_arrives_and_so_does_a_large_one() {
    let broker = or_skip!(Artemis::shared());
    let large: Vec<u8> = (0..=u8::MAX).cycle().take(3 << 20).collect();
    let same =
        [Body::Empty, "".into(), Vec::new().into(), "é".repeat(400_000).into(), large.into()];
    let as_text = [Body::from(serde_json::json!({"a": 1})), Body::Xml("<a/>".into())];
    broker.send("bodies", same.iter().chain(&as_text).cloned().map(Message::new)).await;
    let received: Vec<Body> =
        broker.drain("bodies").await.into_iter().map(|message| message.body).collect();
    assert!(received[..5] == same);
    assert_eq!(received[5..], [r#"{"a":1}"#.into(), "<a/>".into()]);
}

#[tokio::test]
async fn no_header_steers_the_broker() {
    let broker = or_skip!(Artemis::shared());
    let message = Message::new("a")
        .with_header("_AMQ_DUPL_ID", "same")
        .with_header("_AMQ_SCHED_DELIVERY", i64::MAX)
        .with_header("JMSDestination", "elsewhere")
        .with_header("jms_origin", "kept")
        .with_header("count", usize::from(7_u8));
    broker.send("steering", [message.clone(), message]).await;
    let received = broker.drain("steering").await;
    assert_eq!(texts(&received), ["a", "a"]);
    assert!(matches!(received[0].headers.get("count"), Some(Value::Integer(Integer::I64(7)))));
    assert_eq!(received[0].headers.get("jms_origin"), Some(&"kept".into()));
    assert_ne!(received[0].headers.get("JMSMessageID"), received[1].headers.get("JMSMessageID"));
}

async fn send_raw(port: u16, queue: &str, message: AmqpMessage<impl SerializableBody>) {
    let builder = Connection::builder().container_id("raw");
    let mut connection = builder.open(format!("amqp://127.0.0.1:{port}").as_str()).await.unwrap();
    let mut session = Session::begin(&mut connection).await.unwrap();
    let mut sender = Sender::attach(&mut session, "raw", queue).await.unwrap();
    assert!(sender.send(message).await.unwrap().is_accepted());
    connection.close().await.unwrap();
}

/// A port that passes one connection on, with `byte` in place of the first of `pattern`.
async fn corrupting_proxy(target: u16, pattern: Vec<u8>, byte: u8) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        let (mut requests, mut to_client) = listener.accept().await.unwrap().0.into_split();
        let (mut answers, mut to_broker) =
            TcpStream::connect(("127.0.0.1", target)).await.unwrap().into_split();
        tokio::spawn(async move { tokio::io::copy(&mut answers, &mut to_client).await });
        let mut bytes = Vec::with_capacity(1 << 16);
        while requests.read_buf(&mut bytes).await.is_ok_and(|count| count > 0) {
            if let Some(start) = bytes.windows(pattern.len()).position(|found| found == pattern) {
                bytes[start] = byte;
            }
            to_broker.write_all(&bytes).await.unwrap();
            bytes.clear();
        }
    });
    port
}

fn raw_body(encoded: &[u8]) -> AmqpMessage<AmqpValue<LazyValue>> {
    AmqpMessage::builder().value(serde_amqp::from_slice::<LazyValue>(encoded).unwrap()).build()
}

const NOT_UTF_8: [u8; 4] = [0xa1, 2, 0xff, 0xfe];
const A_LIST: [u8; 4] = [0xc0, 2, 1, 0x41];

#[tokio::test]
async fn what_cannot_be_decoded_is_a_dead_letter_with_its_bytes_and_blocks_nothing() {
    let broker = or_skip!(Artemis::shared());
    let context = broker
        .run([route! { from("jms:queue:odd").dead_letter("jms:queue:odd.dead").to("mock:out") }])
        .await;
    send_raw(broker.port, "odd", raw_body(&NOT_UTF_8)).await;
    send_raw(broker.port, "odd", raw_body(&A_LIST)).await;
    let header = ApplicationProperties::builder().insert("name", "CORRUPT").build();
    let body = "a body of several frames ".repeat(20_000);
    let corrupt =
        AmqpMessage::builder().application_properties(header).value(body.as_str()).build();
    send_raw(corrupting_proxy(broker.port, b"CORRUPT".into(), 0xff).await, "odd", corrupt).await;
    broker.send("odd", [Message::new("good")]).await;
    assert_eq!(arrived(&context, "out", 1).await, ["good"]);

    let dead = broker.drain("odd.dead").await;
    assert_eq!([&dead[0].body, &dead[1].body], [&Body::from(&[0xff, 0xfe]), &Body::from(&A_LIST)]);
    assert!(dead[0].headers.parse::<String>("CamelFailureError").unwrap().contains("not UTF-8"));
    assert!(dead[2].body.to_bytes().unwrap().ends_with(body.as_bytes()));
    assert!(String::from_utf8_lossy(&dead[2].body.to_bytes().unwrap()).contains("\u{fffd}ORRUPT"));
    broker.until_holding("odd", 0).await;
}

#[tokio::test]
async fn with_no_dead_letter_of_ours_it_goes_to_the_brokers() {
    let broker = or_skip!(Artemis::shared());
    let route = route! { from("jms:queue:guarded.odd?redelivery_delay=10ms").allow(poison_message).to("mock:out") };
    let context = broker.run([route]).await;
    send_raw(broker.port, "guarded.odd", raw_body(&A_LIST)).await;
    broker.send("guarded.odd", [Message::new("good")]).await;

    broker.until_holding("DLQ.guarded.odd", 1).await;
    broker.until_holding("guarded.odd", 0).await;
    assert_eq!(arrived(&context, "out", 1).await, ["good"]);
}

#[tokio::test]
async fn a_dead_letter_is_bounded_and_does_not_expire() {
    let broker = or_skip!(Artemis::shared());
    let route = route! {
        from("jms:queue:huge").dead_letter("jms:queue:huge.dead").process(|_| Err("x".repeat(2_000_000).into()))
    };
    let context = broker.run([route]).await;
    let queue = context.producer(endpoint!("jms:queue:huge?time_to_live=1h")).unwrap();
    queue.send(Message::new("order")).await.unwrap();
    broker.until_holding("huge.dead", 1).await;
    let dead_letter = broker.drain("huge.dead").await.remove(0);
    assert_eq!(
        (text(&dead_letter), dead_letter.headers.get("JMSExpiration")),
        ("order".to_owned(), None)
    );
    assert_eq!(dead_letter.headers.get("CamelFailureSource"), Some(&"jms:queue:huge".into()));
}

#[tokio::test]
async fn nesting_of_any_depth_does_not_overflow_the_stack() {
    let broker = or_skip!(Artemis::shared());
    let route = route! { from("jms:queue:deep").dead_letter("mock:dead").to("mock:out") };
    let context = broker.run([route]).await;
    let list_of = |inner: Vec<u8>, _| {
        let size = u32::try_from(inner.len() + 4).unwrap().to_be_bytes();
        [&[0xd0][..], &size, &[0, 0, 0, 1], &inner].concat()
    };
    let deep = (0..8000).fold(vec![0x40], list_of);
    // The client could not write it, so it goes as binary, and the proxy changes its type.
    let footer = Footer::builder().insert("x-deep", AmqpField::Binary(deep[5..].to_vec().into()));
    let proxy = corrupting_proxy(broker.port, [&[0xb0], &deep[1..9]].concat(), 0xd0).await;
    let in_footer = AmqpMessage::builder().value("order").footer(footer.build()).build();
    send_raw(proxy, "deep", in_footer).await;
    send_raw(broker.port, "deep", raw_body(&deep)).await;
    assert_eq!(arrived(&context, "out", 1).await, ["order"]);
    eventually("the body was a dead letter", async || context.mock("dead").received().len() == 1)
        .await;
    assert!(context.mock("dead").received()[0].body == deep.into());
}

#[tokio::test]
async fn a_time_to_live_with_no_expiry_time_is_received_and_both_are_sent() {
    const HOUR: u32 = 3_600_000;
    let broker = or_skip!(Artemis::shared());
    let route =
        route! { from("jms:queue:mortal").allow(poison_message).to("jms:queue:mortal.out") };
    let _context = broker.run([route]).await;
    let header = Header { ttl: Some(HOUR), ..Header::default() };
    send_raw(broker.port, "mortal", AmqpMessage::builder().header(header).value("a").build()).await;
    broker.until_holding("mortal.out", 1).await;

    let mut connection = Connection::open("raw", broker.url().as_str()).await.unwrap();
    let mut session = Session::begin(&mut connection).await.unwrap();
    let mut receiver = Receiver::attach(&mut session, "raw", "mortal.out").await.unwrap();
    let sent = receiver.recv::<String>().await.unwrap().into_message();
    assert!(sent.properties.unwrap().absolute_expiry_time.is_some());
    assert!((HOUR - 60_000..=HOUR).contains(&sent.header.unwrap().ttl.unwrap()));
}
