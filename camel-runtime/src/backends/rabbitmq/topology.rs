//! What an endpoint needs on the broker: declared, or found to exist.

use std::sync::Arc;

use lapin::options::{ExchangeDeclareOptions, QueueBindOptions, QueueDeclareOptions};
use lapin::types::{FieldTable, ShortString};
use lapin::{Connection, ExchangeKind};

use super::arguments::{Arguments, DELIVERY_LIMIT};
use super::notices::Notices;
use super::refusal::{ACCESS_REFUSED, NOT_FOUND, PRECONDITION_FAILED, can_be_quoted, refusal};
use super::{ExchangeType, Rabbitmq};
use crate::backend::{Hazard, PossibleHazard};
use crate::{BoxError, CamelError, Setting, Setup};

#[derive(Clone)]
pub(super) struct Topology {
    /// The queue, with its arguments if it is declared.
    queue: Option<(ShortString, Option<Arguments>)>,
    exchange: Option<(ShortString, Option<ExchangeType>)>,
    binding_keys: Vec<ShortString>,
    dropping_queue: Arc<PossibleHazard>,
}

/// What a queue does with a message that keeps coming back, if it is a quorum queue.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum AfterManyDeliveries {
    /// It keeps the message, or sends it to a dead-letter exchange.
    Keeps,
    /// Its arguments make it drop the message. A policy, which a client cannot see, may prevent that.
    Drops,
    /// We did not declare it, so it has the broker's default or a limit that we cannot see.
    Unknown,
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
        if declare.is_none() && !endpoint.arguments.is_empty() {
            return Err("an `argument.` needs `declare`".into());
        }
        let resolve = |queue_type| Arguments::resolve(queue_type, &endpoint.arguments, setup);
        let arguments = declare.map(resolve).transpose()?;
        let keys = keys.unwrap_or_default();
        Ok(Self {
            queue: queue
                .map(|name| short(name, "the queue's name"))
                .transpose()?
                .map(|name| (name, arguments)),
            exchange: exchange
                .map(|name| short(name, "the exchange's name"))
                .transpose()?
                .map(|name| (name, exchange_type)),
            binding_keys: keys
                .split(',')
                .map(|key| short(key.trim(), "a binding key"))
                .collect::<Result<_, _>>()?,
            dropping_queue: Arc::new(setup.possible_hazard(Hazard::DroppingQueue)),
        })
    }

    /// Each request has a channel of its own, since a refusal closes the channel.
    pub(super) async fn ensure(
        &self,
        connection: &Connection,
        notices: &Notices,
    ) -> lapin::Result<AfterManyDeliveries> {
        if let Some((name, declared)) = &self.exchange {
            ensure_exchange(connection, name, *declared).await?;
        }
        let Some((queue, arguments)) = &self.queue else { return Ok(AfterManyDeliveries::Unknown) };
        let after_many_deliveries = if let Some(arguments) = arguments {
            let has_limit = declare_queue(connection, notices, queue, arguments).await?;
            let keeps_dead_letters = has_dead_letter_exchange(connection, arguments).await?;
            if let Some(argument) = arguments.dropping(keeps_dead_letters) {
                self.dropping_queue.raise(format_args!("the queue `{queue}` has `{argument}`"));
            }
            if has_limit && !keeps_dead_letters {
                AfterManyDeliveries::Drops
            } else {
                AfterManyDeliveries::Keeps
            }
        } else {
            unless_forbidden(look_at_queue(connection, queue).await)?;
            AfterManyDeliveries::Unknown
        };
        if let Some((exchange, _)) = &self.exchange {
            let channel = connection.create_channel().await?;
            for key in self.binding_keys.iter().cloned() {
                let options = QueueBindOptions::default();
                let arguments = FieldTable::default();
                channel
                    .queue_bind(queue.clone(), exchange.clone(), key, options, arguments)
                    .await?;
            }
        }
        Ok(after_many_deliveries)
    }
}

/// From RabbitMQ 4.2.6 even looking at a queue or an exchange takes rights that sending or reading
/// does not. The result is `None` for a user who lacks them.
pub(super) fn unless_forbidden<T>(looked: lapin::Result<T>) -> lapin::Result<Option<T>> {
    match looked {
        Err(error) if refusal(&error, ACCESS_REFUSED).is_some() => Ok(None),
        looked => looked.map(Some),
    }
}

/// A passive declaration, which changes nothing and fails if there is no such queue.
async fn look_at_queue(connection: &Connection, name: &ShortString) -> lapin::Result<lapin::Queue> {
    let options = QueueDeclareOptions { passive: true, ..QueueDeclareOptions::default() };
    let channel = connection.create_channel().await?;
    channel.queue_declare(name.clone(), options, FieldTable::default()).await
}

async fn ensure_exchange(
    connection: &Connection,
    name: &ShortString,
    declared: Option<ExchangeType>,
) -> lapin::Result<()> {
    let kind = match declared {
        Some(ExchangeType::Topic) => ExchangeKind::Topic,
        Some(ExchangeType::Fanout) => ExchangeKind::Fanout,
        Some(ExchangeType::Direct) | None => ExchangeKind::Direct,
    };
    let passive = declared.is_none();
    let options = ExchangeDeclareOptions { durable: true, passive, ..Default::default() };
    let channel = connection.create_channel().await?;
    let done = channel.exchange_declare(name.clone(), kind, options, FieldTable::default()).await;
    if passive { unless_forbidden(done).map(drop) } else { done }
}

/// The broker drops what it should send to a dead-letter exchange that does not exist.
async fn has_dead_letter_exchange(
    connection: &Connection,
    arguments: &Arguments,
) -> lapin::Result<bool> {
    let name = match arguments.dead_letter_exchange().map(ShortString::try_new) {
        Some(Ok(name)) if name.as_str().is_empty() => return Ok(true),
        Some(Ok(name)) => name,
        _ => return Ok(false),
    };
    match ensure_exchange(connection, &name, None).await {
        Err(error) if refusal(&error, NOT_FOUND).is_some() => Ok(false),
        found => found.map(|()| true),
    }
}

/// Returns whether the queue has a delivery limit, if it is a quorum queue.
async fn declare_queue(
    connection: &Connection,
    notices: &Notices,
    name: &ShortString,
    arguments: &Arguments,
) -> lapin::Result<bool> {
    let declare = async |table: FieldTable| {
        let options = QueueDeclareOptions { durable: true, ..QueueDeclareOptions::default() };
        connection.create_channel().await?.queue_declare(name.clone(), options, table).await
    };
    let has_default_limit = notices.has_default_delivery_limit();
    let may_lift_limit = has_default_limit && can_be_quoted(name.as_str());
    if let Some(unlimited) = arguments.without_delivery_limit().filter(|_| may_lift_limit) {
        let is_about_the_limit = |text: &str| text.contains(DELIVERY_LIMIT);
        match declare(unlimited).await {
            // The queue exists without that argument, and arguments cannot be changed.
            Err(error) if refusal(&error, PRECONDITION_FAILED).is_some_and(is_about_the_limit) => {}
            declared => return declared.map(|_| false),
        }
    }
    declare(arguments.table.clone()).await?;
    Ok((has_default_limit || arguments.has(DELIVERY_LIMIT)) && !arguments.lift_delivery_limit())
}
