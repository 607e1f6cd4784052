//! Request and reply.

use camel_runtime::endpoint::Jms;
use camel_runtime::prelude::*;
use fe2o3_amqp::types::messaging::{Message as AmqpMessage, MessageId, Properties, Source};
use fe2o3_amqp::types::primitives::Symbol;
use fe2o3_amqp::{Connection, Receiver, Sender, Session};
use support::servers::{Artemis, Broker, ClassicKind, JmsRabbitmqKind, Kind};
use support::{Logs, arrived, or_skip};

use crate::request_reply::{a_rejected_reply_counts_an_attempt, relay_for_java};

mod on_artemis {
    crate::request_reply::suite!(support::servers::ArtemisKind);
}

mod on_classic {
    crate::request_reply::suite!(support::servers::ClassicKind);
}

mod on_rabbitmq {
    crate::request_reply::suite!(support::servers::JmsRabbitmqKind);
}

fn java(client: &str) -> std::process::Command {
    let mut java = Artemis::java("Requester");
    java.arg(client);
    java
}

fn responder(queue: &str) -> Route {
    route! { from(Jms::queue(queue)).dead_letter("mock:dead").to("mock:ran").reply("re: ${body}") }
}

fn request(address: &str) -> Message {
    Message::new(address).with_header("JMSReplyTo", address)
}

#[tokio::test]
async fn qpid_jms_is_answered_and_answers_us_on_artemis() {
    relay_for_java(or_skip!(Artemis::shared()), java("qpid"), "qpid").await;
}

#[tokio::test]
async fn the_artemis_client_is_answered_and_answers_us() {
    relay_for_java(or_skip!(Artemis::shared()), java("core"), "core").await;
}

#[tokio::test]
async fn qpid_jms_is_answered_and_answers_us_on_classic() {
    relay_for_java(or_skip!(Broker::<ClassicKind>::shared()), java("qpid"), "qpid").await;
}

#[tokio::test]
async fn an_address_names_one_queue_or_topic_and_nothing_more() {
    let broker = or_skip!(Artemis::shared());
    let context = broker
        .run([
            responder("rr.addresses"),
            route! { from("jms:queue:answers").allow(poison_message).to("mock:queue") },
            route! { from("jms:topic:rr.news").allow(poison_message).to("mock:topic") },
        ])
        .await;
    let long = "a".repeat(1025);
    let refused = [
        "answers,rr.b",
        "rr.#",
        "answers::answers",
        "activemq.management",
        "/exchanges/a",
        "/queues/a%2Cb",
        &long,
    ];
    let all = refused.into_iter().chain(["queue:answers", "topic:rr.news"]);
    broker.send("rr.addresses", all.map(request)).await;
    assert_eq!(arrived(&context, "topic", 1).await, ["re: topic:rr.news"]);
    assert_eq!(arrived(&context, "queue", 1).await, ["re: queue:answers"]);
    assert_eq!(arrived(&context, "dead", refused.len()).await, refused);
    assert_eq!(context.mock("ran").received().len(), 2);
}

#[tokio::test]
async fn a_reply_goes_to_the_destination_that_reply_addresses_has_allowed() {
    async fn check<K: Kind>(broker: &Broker<K>) {
        for queue in ["rr.same", "answers.same", "rr.prices.x"] {
            broker.ask("create", queue);
        }
        let source = Jms::queue("rr.same").reply_addresses("answers.same,topic:rr.prices.*");
        let context = broker
            .run([
                route! { from(source).dead_letter("mock:dead").reply("re: ${body}") },
                route! { from("jms:queue:answers.same").allow(poison_message).to("mock:queue") },
            ])
            .await;
        broker
            .send("rr.same", ["temp-topic:rr.prices.x", "/queues/answers%2Esame"].map(request))
            .await;
        assert_eq!(arrived(&context, "queue", 1).await, ["re: /queues/answers%2Esame"]);
        broker.until_holding("rr.same", 0).await;
        assert_eq!(broker.ask("count", "rr.prices.x"), 0);
    }
    let _quiet = Logs::capture();
    check(or_skip!(Artemis::shared())).await;
    check(or_skip!(Broker::<ClassicKind>::shared())).await;
    check(or_skip!(Broker::<JmsRabbitmqKind>::shared())).await;
}

#[tokio::test]
async fn a_reply_to_a_queue_that_the_broker_does_not_make_is_dropped() {
    let (artemis, logs) = (or_skip!(Artemis::shared()), Logs::capture());
    let first = artemis.run([responder("rr.missing")]).await;
    artemis.send("rr.missing", [request("unknown.answers")]).await;
    artemis.until_holding("rr.missing", 0).await;

    let rabbitmq = or_skip!(Broker::<JmsRabbitmqKind>::shared());
    let second = rabbitmq.run([responder("rr.missing")]).await;
    rabbitmq.send("rr.missing", [request("rr.never.made")]).await;
    rabbitmq.until_holding("rr.missing", 0).await;
    assert_eq!(rabbitmq.ask("exists", "rr.never.made"), 0);

    let classic = or_skip!(Broker::<ClassicKind>::shared());
    let third = classic.run([responder("rr.missing")]).await;
    classic.send("rr.missing", [request("temp-queue:ID:gone-1:1:1")]).await;
    classic.until_holding("rr.missing", 0).await;

    assert_eq!(logs.lines_with("the requester may have gone").len(), 3, "{}", logs.text());
    assert!([first, second, third].iter().all(|it| it.mock("dead").received().is_empty()));
}

#[tokio::test]
async fn a_reply_expires_in_the_queue_that_artemis_makes_for_a_temporary_one_that_has_gone() {
    let broker = or_skip!(Artemis::shared());
    let _context = broker.run([responder("rr.orphans")]).await;
    broker.send("rr.orphans", [request("temp-queue:rr.orphaned")]).await;
    broker.until_holding("rr.orphaned", 1).await;
    assert!(broker.drain("rr.orphaned").await[0].headers.get("JMSExpiration").is_some());
}

#[tokio::test]
async fn a_correlation_id_keeps_its_amqp_type() {
    let broker = or_skip!(Artemis::shared());
    let _context = broker.run([responder("rr.typed")]).await;
    let url = broker.url();
    let mut connection = Connection::open("typed", url.as_str()).await.unwrap();
    let mut session = Session::begin(&mut connection).await.unwrap();
    let temporary = Source {
        dynamic: true,
        capabilities: Some(vec![Symbol::from("temporary-queue")].into()),
        ..Source::default()
    };
    let attaching = Receiver::builder().name("in").source(temporary).attach(&mut session);
    let mut replies = attaching.await.unwrap();
    let reply_to = replies.source().as_ref().unwrap().address.clone();
    let mut requests = Sender::attach(&mut session, "out", "rr.typed").await.unwrap();
    let ids = [
        MessageId::Ulong(7),
        MessageId::Uuid([0xab; 16].into()),
        MessageId::Binary(vec![0, 0xff].into()),
        MessageId::String("7".into()),
    ];
    for (id, is_correlation_id) in ids.iter().flat_map(|id| [(id, true), (id, false)]) {
        let properties = Properties {
            reply_to: reply_to.clone(),
            message_id: Some(if is_correlation_id { MessageId::Ulong(1) } else { id.clone() }),
            correlation_id: is_correlation_id.then(|| id.clone()),
            ..Properties::default()
        };
        let request = AmqpMessage::builder().properties(properties).value("a").build();
        assert!(requests.send(request).await.unwrap().is_accepted());
        let reply = replies.recv::<String>().await.unwrap().into_message();
        assert_eq!(reply.properties.unwrap().correlation_id.as_ref(), Some(id));
    }
}

#[tokio::test]
async fn each_part_of_a_split_is_answered_by_a_responder_that_repeats_the_message_id() {
    let broker = or_skip!(Artemis::shared());
    let context = broker.context();
    for route in [
        responder("rr.by.id"),
        route! {
            from("jms:queue:rr.parts").dead_letter("mock:dead")
                .remove_header("JMSCorrelationID").to("jms:queue:rr.by.id")
        },
        route! {
            from("direct:in").split(lines(), collect = lines()) { .request("jms:queue:rr.parts") }
        },
    ] {
        context.add_route(route).unwrap();
    }
    let running = support::Running::on(context, []).await;
    assert_eq!(running.reply(Message::new("a\nb")).await.trim_end(), "re: a\nre: b");
}

#[tokio::test]
async fn start_refuses_a_request_that_would_expire_before_it_is_delivered() {
    let broker = or_skip!(Artemis::shared());
    let context = broker.context();
    let route = route! { from("direct:in").request("jms:queue:rr.a?delivery_delay=1m") };
    context.add_route(route).unwrap();
    let error = context.start().await.unwrap_err().to_string();
    assert!(error.contains("longer than `delivery_delay`"), "{error}");
}

#[tokio::test]
async fn a_request_whose_reply_queue_is_full_becomes_a_dead_letter() {
    a_rejected_reply_counts_an_attempt(or_skip!(Broker::<JmsRabbitmqKind>::shared())).await;
}
