//! Brokers that are judged by what they offer. Each is a real one, some of whose words are changed.

use std::time::Duration;

use camel_runtime::endpoint::Jms;
use camel_runtime::prelude::*;
use support::servers::{Broker, ClassicKind, GuardedArtemisKind, JmsRabbitmqKind};
use support::{Logs, or_skip};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy};
use tokio::net::{TcpListener, TcpStream};

use super::{anonymous, assert_refused, reader, started, writer};
use crate::arrived;

/// A port that passes connections on, and garbles these words in the broker's answers.
pub(super) async fn hiding(target: u16, words: &'static [&'static str]) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut requests, mut to_client) = client.into_split();
            let broker = TcpStream::connect(("127.0.0.1", target)).await.unwrap();
            let (mut answers, mut to_broker) = broker.into_split();
            tokio::spawn(async move { copy(&mut requests, &mut to_broker).await });
            tokio::spawn(async move {
                let mut bytes = Vec::with_capacity(1 << 16);
                while answers.read_buf(&mut bytes).await.is_ok_and(|count| count > 0) {
                    for start in 0..bytes.len() {
                        if words.iter().any(|word| bytes[start..].starts_with(word.as_bytes())) {
                            bytes[start] = b'x';
                        }
                    }
                    _ = to_client.write_all(&bytes).await;
                    bytes.clear();
                }
            });
        }
    });
    port
}

fn delayed(queue: &str) -> Route {
    writer(Jms::queue(queue).delivery_delay(Duration::from_secs(1)))
}

#[tokio::test]
async fn what_is_offered_is_used_and_the_delivery_limit_is_a_hazard() {
    let (broker, logs) = (or_skip!(Broker::<GuardedArtemisKind>::shared()), Logs::capture());
    let port = hiding(broker.port, &["artemis"]).await;
    let share = || reader(Jms::topic("offered").durable("offered"), "out");
    let context = started(anonymous(port), [share(), share(), delayed("offered.later")]).await;
    broker.send_to(Jms::topic("offered"), [Message::new("news")]).await;
    assert_eq!(arrived(&context, "out", 1).await, ["news"]);
    assert_eq!(logs.hazards(), ["delivery_limit"; 2]);
}

#[tokio::test]
async fn a_delay_or_a_selector_that_is_not_offered_is_refused() {
    let broker = or_skip!(Broker::<GuardedArtemisKind>::shared());
    let port = hiding(broker.port, &["artemis", "DELAYED_DELIVERY", "jms-selector"]).await;
    assert_refused(anonymous(port), delayed("unoffered"), "does not offer `delivery_delay`").await;
    let route = reader(Jms::queue("unoffered").selector("id > 5"), "out");
    assert_refused(anonymous(port), route, "does not apply a `selector`").await;
}

#[tokio::test]
async fn a_prefix_marks_a_topic_and_an_unshared_subscription_is_found_again() {
    let broker = or_skip!(Broker::<ClassicKind>::shared());
    let port = hiding(broker.port, &["ActiveMQ"]).await;
    let route = reader(Jms::topic("unshared").durable("unshared"), "out");
    let context = started(anonymous(port), [route]).await;
    context.stop().await.unwrap();
    broker.send_to(Jms::topic("unshared"), [Message::new("while away")]).await;
    context.start().await.unwrap();
    assert_eq!(arrived(&context, "out", 1).await, ["while away"]);
}

#[tokio::test]
async fn a_rabbitmq_with_no_management_node_is_a_hazard() {
    let (broker, logs) = (or_skip!(Broker::<JmsRabbitmqKind>::shared()), Logs::capture());
    let port = hiding(broker.port, &["LINK_PAIR_V1_0"]).await;
    started(anonymous(port), [reader(Jms::queue("unmanaged"), "out")]).await;
    assert_eq!(logs.hazards(), ["delivery_limit", "dropping_queue"]);
    let route = reader(Jms::queue("unmanaged").selector("id > 5"), "out");
    assert_refused(anonymous(port), route, "does not apply a `selector`").await;
}
