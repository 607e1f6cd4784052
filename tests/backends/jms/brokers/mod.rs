//! What differs between brokers: Artemis, Classic, RabbitMQ, and one that we do not know.

mod artemis;
mod classic;
mod common;
mod contract;
mod rabbitmq;
mod unknown;
mod window;

use camel_runtime::prelude::*;
use fe2o3_amqp::types::messaging::{Header, Message as AmqpMessage};
use fe2o3_amqp::{Connection, Sender, Session};
use support::servers::{Broker, Kind};

/// A broker that `jms:` is tested on.
trait Product: Kind<Endpoint = endpoint::Jms> {
    /// The command that makes a queue as an operator would.
    const PROVIDE: &str = "provide";
    const REPORTS_DEPTH: bool = false;
    /// Whether a source stays attached to a queue that is deleted, and reads the next of that name.
    const SOURCE_OUTLASTS_QUEUE: bool = false;
    /// The `JMSXDeliveryCount` of a message that failed twice, and was held by a source that stopped.
    const COUNT_AFTER_RESTART: u32;

    /// Makes the topic `least.topic` and its user.
    fn provide_topic(broker: &Broker<Self>) {
        broker.ask("topic", "least.topic");
    }

    /// Whether `least.topic` is ready for a send, after all but its two durable subscriptions have ended.
    fn has_let_subscribers_go(_: &Broker<Self>) -> bool {
        true
    }
}

fn context_of(connection: JmsConnection) -> CamelContext {
    let context = CamelContext::new();
    context.register_connection("jms", connection).unwrap();
    context
}

fn anonymous(port: u16) -> CamelContext {
    context_of(JmsConnection::new(&format!("amqp://127.0.0.1:{port}")).unwrap())
}

fn signed_in(broker: &Broker<impl Kind>, user: &str) -> CamelContext {
    context_of(JmsConnection::new(&broker.url()).unwrap().credentials(user, "secret"))
}

async fn started(context: CamelContext, routes: impl IntoIterator<Item = Route>) -> CamelContext {
    for route in routes {
        context.add_route(route).unwrap();
    }
    context.start().await.unwrap();
    context
}

/// Asserts that `start()` fails with an error that holds `cause`.
async fn assert_refused(context: CamelContext, route: Route, cause: &str) {
    context.add_route(route).unwrap();
    let error = context.start().await.unwrap_err().with_causes().to_string();
    assert!(error.contains(cause), "{error}");
}

/// A route to the mock of this name.
fn reader(source: endpoint::Jms, mock: &str) -> Route {
    let mock = endpoint::Mock::new(mock);
    route! { from(source).allow(poison_message).to(mock) }
}

fn writer(sink: endpoint::Jms) -> Route {
    route! { from("direct:in").to(sink) }
}

/// Sends to an address as it is, whatever the broker offers.
async fn send_to_bare_address(broker: &Broker<impl Kind>, address: &str, body: &str) {
    let mut connection = Connection::builder()
        .container_id(format!("bare-{address}"))
        .sasl_profile(fe2o3_amqp::sasl_profile::SaslProfile::Anonymous)
        .open(broker.url().as_str())
        .await
        .unwrap();
    let mut session = Session::begin(&mut connection).await.unwrap();
    let mut sender = Sender::attach(&mut session, "bare", address).await.unwrap();
    let header = Header { durable: true, ..Header::default() };
    let message = AmqpMessage::builder().header(header).value(body).build();
    assert!(sender.send(message).await.unwrap().is_accepted());
    connection.close().await.unwrap();
}
