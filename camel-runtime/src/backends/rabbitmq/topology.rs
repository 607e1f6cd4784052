//! What an endpoint needs on the broker: declared, or found to exist.

use lapin::options::{ExchangeDeclareOptions, QueueBindOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{Channel, ExchangeKind};

use super::{ExchangeType, QueueType, Rabbitmq};
use crate::{BoxError, CamelError, Setting, Setup};

#[derive(Clone, Default)]
pub(super) struct Topology {
    queue: Option<(ShortString, Option<QueueType>)>,
    exchange: Option<(ShortString, Option<ExchangeType>)>,
    binding_keys: Vec<ShortString>,
}

pub(super) fn short(text: impl Into<String>, what: &str) -> Result<ShortString, CamelError> {
    ShortString::try_new(text).map_err(|_| {
        CamelError::InvalidMessage(
            format!("{what} has more than the 255 bytes that RabbitMQ takes").into(),
        )
    })
}

impl Topology {
    /// `name` is that of the queue or exchange, or `None` if it is a template that each message
    /// fills in.
    pub(super) fn of(
        endpoint: &Rabbitmq,
        name: Option<String>,
        setup: &Setup,
    ) -> Result<Self, BoxError> {
        let text = |given: &Option<Setting<String>>| setup.optional(given.as_ref());
        let bind = text(&endpoint.bind)?;
        let keys = text(&endpoint.binding_keys)?;
        let declare = setup.optional(endpoint.declare.as_ref())?;
        let exchange_type = setup.optional(endpoint.exchange_type.as_ref())?;
        let binds = bind.is_some();
        let (queue, exchange) = if endpoint.is_queue { (name, bind) } else { (None, name) };
        if queue.is_none() && (declare.is_some() || binds) {
            return Err("`declare` and `bind` need a queue with a fixed name".into());
        }
        if (exchange.is_none() && exchange_type.is_some()) || (keys.is_some() && !binds) {
            return Err("`exchange_type` needs an exchange with a fixed name, and `binding_keys` needs `bind`".into());
        }
        let keys = keys.unwrap_or_default();
        Ok(Self {
            queue: queue
                .map(|name| short(name, "the queue's name"))
                .transpose()?
                .map(|name| (name, declare)),
            exchange: exchange
                .map(|name| short(name, "the exchange's name"))
                .transpose()?
                .map(|name| (name, exchange_type)),
            binding_keys: keys
                .split(',')
                .map(|key| short(key.trim(), "a binding key"))
                .collect::<Result<_, _>>()?,
        })
    }

    pub(super) async fn ensure(&self, channel: &Channel) -> lapin::Result<()> {
        if let Some((name, declared)) = self.exchange.clone() {
            let kind = match declared {
                Some(ExchangeType::Topic) => ExchangeKind::Topic,
                Some(ExchangeType::Fanout) => ExchangeKind::Fanout,
                Some(ExchangeType::Direct) | None => ExchangeKind::Direct,
            };
            let options = ExchangeDeclareOptions {
                durable: true,
                passive: declared.is_none(),
                ..ExchangeDeclareOptions::default()
            };
            channel.exchange_declare(name, kind, options, FieldTable::default()).await?;
        }
        let Some((queue, declared)) = &self.queue else { return Ok(()) };
        let mut arguments = FieldTable::default();
        // The type is stated even for a classic queue, since a virtual host may have another
        // default.
        if let Some(declared) = declared {
            let kind = match declared {
                QueueType::Classic => "classic",
                QueueType::Quorum => "quorum",
            };
            arguments.insert("x-queue-type".into(), AMQPValue::LongString(kind.into()));
        }
        let options = QueueDeclareOptions {
            durable: true,
            passive: declared.is_none(),
            ..QueueDeclareOptions::default()
        };
        channel.queue_declare(queue.clone(), options, arguments).await?;
        let Some((exchange, _)) = &self.exchange else { return Ok(()) };
        for key in &self.binding_keys {
            channel
                .queue_bind(
                    queue.clone(),
                    exchange.clone(),
                    key.clone(),
                    QueueBindOptions::default(),
                    FieldTable::default(),
                )
                .await?;
        }
        Ok(())
    }
}
