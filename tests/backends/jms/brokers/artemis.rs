use camel_runtime::ErrorClass;
use camel_runtime::endpoint::Jms;
use camel_runtime::prelude::*;
use fe2o3_amqp::types::messaging::{Source, TerminusDurability, TerminusExpiryPolicy};
use fe2o3_amqp::types::primitives::Symbol;
use fe2o3_amqp::{Connection, Receiver, Session};
use support::or_skip;
use support::servers::{Broker, GuardedArtemisKind};

use super::{Product, assert_refused, reader, signed_in, writer};
use crate::arrived;

type Artemis = Broker<GuardedArtemisKind>;

impl Product for GuardedArtemisKind {
    const COUNT_AFTER_RESTART: u32 = 3;
}

super::common::suite!(support::servers::GuardedArtemisKind);

#[tokio::test]
async fn a_durable_subscription_keeps_the_name_under_which_it_is_stored() {
    let broker = or_skip!(Artemis::shared());
    let mut connection = Connection::builder()
        .container_id("any")
        .sasl_profile(fe2o3_amqp::sasl_profile::SaslProfile::Anonymous)
        .open(broker.url().as_str())
        .await
        .unwrap();
    let mut session = Session::begin(&mut connection).await.unwrap();
    let source = Source {
        address: Some("stored".into()),
        durable: TerminusDurability::UnsettledState,
        expiry_policy: TerminusExpiryPolicy::Never,
        capabilities: Some(["topic", "shared", "global"].map(Symbol::from).to_vec().into()),
        ..Source::default()
    };
    let attaching = Receiver::builder().name("stored|global").source(source).attach(&mut session);
    attaching.await.unwrap().detach().await.unwrap();
    connection.close().await.unwrap();

    broker.send_to(Jms::topic("stored"), [Message::new("kept")]).await;
    let context = broker.run([reader(Jms::topic("stored").durable("stored"), "out")]).await;
    assert_eq!(arrived(&context, "out", 1).await, ["kept"]);
}

#[tokio::test]
async fn a_send_to_an_address_that_has_lost_its_queue_is_an_outage() {
    let broker = or_skip!(Artemis::shared());
    broker.ask("provide", "unknown.unbound");
    let queue = broker.run([]).await.producer(Jms::queue("unknown.unbound")).unwrap();
    queue.send(Message::new("before")).await.unwrap();
    broker.ask("unbind", "unknown.unbound");
    let refused = queue.send(Message::new("nowhere to go")).await.err();
    assert!(matches!(refused, Some(CamelError::Unavailable(_))), "{refused:?}");
    assert_refused(broker.context(), writer(Jms::queue("unknown.unbound")), "unknown.unbound")
        .await;
}

#[tokio::test]
async fn a_queue_whose_name_is_a_topics_is_refused() {
    let broker = or_skip!(Artemis::shared());
    broker.ask("topic", "not.a.queue");
    let context = signed_in(broker, "not.a.queue");
    assert_refused(context, writer(Jms::queue("not.a.queue")), "the broker refused").await;
}

#[tokio::test]
async fn a_send_to_a_full_queue_is_an_outage() {
    let broker = or_skip!(Artemis::shared());
    let connection = JmsConnection::new(&broker.url()).unwrap();
    let context = super::context_of(connection.timeout(std::time::Duration::from_secs(4)));
    let queue = context.producer(Jms::queue("full.orders")).unwrap();
    context.start().await.unwrap();
    let mut sent = 0;
    let refused = loop {
        match queue.send(Message::new(sent)).await {
            Ok(_) => sent += 1,
            Err(error) => break error,
        }
        assert!(sent < 100, "the queue never filled");
    };
    assert_eq!(refused.class(), ErrorClass::Outage, "{refused}");
    assert_eq!(broker.ask("count", "full.orders"), sent);
}
