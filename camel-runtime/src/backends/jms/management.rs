//! RabbitMQ's management node, which describes, declares and binds queues over AMQP 1.0.

use fe2o3_amqp::link::receiver::CreditMode;
use fe2o3_amqp::session::SessionHandle;
use fe2o3_amqp::types::definitions::{Fields, SenderSettleMode};
use fe2o3_amqp::types::messaging::{Message, MessageId, Properties};
use fe2o3_amqp::types::primitives::{Symbol, Value};
use fe2o3_amqp::{Receiver, Sender, Session};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::connection::Connected;
use super::errors;
use super::wire::Alias;
use crate::backend::broker::SendFailure;

const NODE: &str = "/management";

/// It has a session of its own, since the broker ends the session of a request that it forbids.
pub(super) struct Management {
    session: SessionHandle<()>,
    requests: Sender,
    responses: Receiver,
    last_id: u64,
}

/// What the broker says of a queue. It says nothing of policies.
#[derive(Clone)]
pub(super) struct Queue(Value);

pub(super) fn queue_path(name: &str) -> String {
    format!("/queues/{}", escaped(name))
}

/// The name of the queue, if `address` is what [`queue_path`] makes of one.
pub(super) fn queue_at(address: &str) -> Option<String> {
    let name = address.strip_prefix("/queues/")?;
    Some(percent_decode_str(name).decode_utf8_lossy().into_owned())
}

pub(super) fn escaped(name: &str) -> impl std::fmt::Display {
    utf8_percent_encode(name, NON_ALPHANUMERIC)
}

fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Map(entries.into_iter().map(|(key, value)| (Value::from(key), value)).collect())
}

fn entry<'a>(map: &'a Value, key: &str) -> Option<&'a Value> {
    let Value::Map(entries) = map else { return None };
    entries.get(&Value::from(key))
}

impl Management {
    pub(super) async fn open(broker: &mut Connected) -> Result<Self, SendFailure> {
        let mut session =
            Session::begin(&mut broker.connection).await.map_err(errors::of_session)?;
        let paired: Fields = [(Symbol::from("paired"), Value::Bool(true))].into_iter().collect();
        let name = Alias::unique();
        let requests = Sender::builder()
            .name(&name.for_broker)
            .source(NODE)
            .target(NODE)
            .sender_settle_mode(SenderSettleMode::Settled)
            .properties(paired.clone())
            .attach(&mut session);
        let requests = Box::pin(requests).await.map_err(errors::of_destination)?;
        let responses = Receiver::builder()
            .name(&name.for_client)
            .source(NODE)
            .target(NODE)
            .sender_settle_mode(SenderSettleMode::Settled)
            .credit_mode(CreditMode::Manual)
            .properties(paired)
            .attach(&mut session);
        broker.notes.set_alias(Some(name));
        let responses = Box::pin(responses).await;
        broker.notes.set_alias(None);
        let responses = responses.map_err(errors::of_subscribing)?;
        Ok(Self { session, requests, responses, last_id: 0 })
    }

    pub(super) async fn close(mut self) {
        _ = self.session.end().await;
    }

    pub(super) async fn find(&mut self, name: &str) -> Result<Option<Queue>, SendFailure> {
        match self.request("GET", queue_path(name), Value::Null).await? {
            (404, _) => Ok(None),
            response => successful(response).map(|body| Some(Queue(body))),
        }
    }

    /// Declares a queue that is replicated, outlasts a restart and has no limit of deliveries.
    pub(super) async fn declare_lasting(&mut self, name: &str) -> Result<Queue, SendFailure> {
        let arguments =
            map([("x-queue-type", "quorum".into()), ("x-delivery-limit", Value::Long(-1))]);
        let settings = map([("durable", true.into()), ("arguments", arguments)]);
        let response = self.request("PUT", queue_path(name), settings).await?;
        // A conflict means that somebody else has just declared it, with other settings.
        if response.0 == 409
            && let Some(queue) = self.find(name).await?
        {
            return Ok(queue);
        }
        successful(response).map(Queue)
    }

    /// Declares a queue that is deleted when this connection ends.
    pub(super) async fn declare_exclusive(&mut self, name: &str) -> Result<Queue, SendFailure> {
        let arguments = map([("x-queue-type", "classic".into())]);
        let settings =
            map([("durable", false.into()), ("exclusive", true.into()), ("arguments", arguments)]);
        successful(self.request("PUT", queue_path(name), settings).await?).map(Queue)
    }

    pub(super) async fn bind(
        &mut self,
        exchange: &str,
        key: &str,
        queue: &str,
    ) -> Result<(), SendFailure> {
        let binding = map([
            ("source", exchange.into()),
            ("binding_key", key.into()),
            ("destination_queue", queue.into()),
            ("arguments", map([])),
        ]);
        successful(self.request("POST", "/bindings".into(), binding).await?).map(drop)
    }

    /// Returns the status, which is one of HTTP's, and the body.
    async fn request(
        &mut self,
        method: &str,
        path: String,
        body: Value,
    ) -> Result<(u16, Value), SendFailure> {
        self.last_id += 1;
        let id = Some(MessageId::Ulong(self.last_id));
        let properties = Properties {
            message_id: id.clone(),
            to: Some(path),
            subject: Some(method.into()),
            reply_to: Some("$me".into()),
            ..Properties::default()
        };
        // The credit leaves room for late answers to requests that were given up.
        let granted = self.responses.set_credit(100).await;
        granted.map_err(|error| SendFailure::Outage(errors::of_link(error)))?;
        let request = Message::builder().properties(properties).value(body).build();
        Box::pin(self.requests.send(request)).await.map_err(errors::of_sending)?;
        loop {
            let response = self.responses.recv::<Value>().await.map_err(errors::of_receiving)?;
            let Message { properties, body, .. } = response.into_message();
            if let Some(properties) = properties.filter(|answer| answer.correlation_id == id) {
                let status = properties.subject.and_then(|status| status.parse().ok());
                return Ok((status.unwrap_or(500), body));
            }
        }
    }
}

fn successful((status, body): (u16, Value)) -> Result<Value, SendFailure> {
    if (200..300).contains(&status) {
        return Ok(body);
    }
    let reason = if let Value::String(reason) = body { reason } else { status.to_string() };
    let cause = format!("the broker refused: {reason}").into();
    Err(if status < 500 { SendFailure::Destination(cause) } else { SendFailure::Outage(cause) })
}

impl Queue {
    /// Whether its type is `classic`, `quorum` or `stream`, as given.
    pub(super) fn is(&self, type_name: &str) -> bool {
        entry(&self.0, "type") == Some(&type_name.into())
    }

    /// How many of its messages are not with a consumer.
    pub(super) fn depth(&self) -> Option<u64> {
        let Value::Ulong(count) = entry(&self.0, "message_count")? else { return None };
        Some(*count)
    }

    pub(super) fn has_no_consumer(&self) -> bool {
        matches!(entry(&self.0, "consumer_count"), Some(Value::Uint(0) | Value::Ulong(0)))
    }

    /// Whether a message that keeps coming back may in the end be dropped.
    pub(super) fn may_drop_after_deliveries(&self) -> bool {
        let is_unlimited = matches!(
            self.argument("x-delivery-limit"),
            Some(Value::Byte(..0) | Value::Short(..0) | Value::Int(..0) | Value::Long(..0))
        );
        self.is("quorum") && !is_unlimited && !self.has_dead_letter_exchange()
    }

    /// How it drops messages that nobody has read, if it does.
    pub(super) fn drops_unread(&self) -> Option<&'static str> {
        let has = |name| self.argument(name).is_some();
        let drops_oldest = self.argument("x-overflow").is_none_or(|how| *how == "drop-head".into());
        if entry(&self.0, "durable") == Some(&false.into()) {
            Some(
                "is transient, so a restart of the broker deletes it unless it is made anew as durable",
            )
        } else if entry(&self.0, "auto_delete") == Some(&true.into()) || has("x-expires") {
            Some("is deleted when it is not in use")
        } else if self.has_dead_letter_exchange() || self.is("stream") {
            None
        } else if has("x-message-ttl") {
            Some("has `x-message-ttl`")
        } else if (has("x-max-length") || has("x-max-length-bytes")) && drops_oldest {
            Some("drops its oldest message when it is full")
        } else {
            None
        }
    }

    fn has_dead_letter_exchange(&self) -> bool {
        self.argument("x-dead-letter-exchange").is_some()
    }

    fn argument(&self, name: &str) -> Option<&Value> {
        entry(entry(&self.0, "arguments")?, name)
    }
}
