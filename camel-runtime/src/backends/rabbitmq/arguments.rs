//! The arguments that a queue is declared with, and which of them let the broker drop messages.

use lapin::types::{AMQPValue, FieldTable};

use super::QueueType;
use super::topology::short;
use crate::{BoxError, Setting, Setup};

pub(super) const DELIVERY_LIMIT: &str = "x-delivery-limit";
const QUEUE_TYPE: &str = "x-queue-type";
const DEAD_LETTER_EXCHANGE: &str = "x-dead-letter-exchange";

#[derive(Clone)]
pub(super) struct Arguments {
    pub(super) queue_type: QueueType,
    pub(super) table: FieldTable,
}

impl Arguments {
    pub(super) fn resolve(
        queue_type: QueueType,
        given: &[(String, Setting<String>)],
        setup: &Setup,
    ) -> Result<Self, BoxError> {
        let mut table = FieldTable::default();
        for (name, value) in given {
            crate::backend::refuse_markup_in_name(name)?;
            if name == QUEUE_TYPE {
                return Err("the type of a queue is given by `declare`, not as an argument".into());
            }
            table.insert(
                short(name, "an argument's name")?,
                typed(name, value.resolve_text(setup)?),
            );
        }
        // The type is stated even for a classic queue, since a virtual host may have another
        // default.
        let type_name = match queue_type {
            QueueType::Classic => "classic",
            QueueType::Quorum => "quorum",
        };
        table.insert(QUEUE_TYPE.into(), AMQPValue::LongString(type_name.into()));
        Ok(Self { queue_type, table })
    }

    /// The same with no delivery limit, or `None` if the queue has no limit to lift or the user has
    /// chosen one.
    pub(super) fn without_delivery_limit(&self) -> Option<FieldTable> {
        (self.queue_type == QueueType::Quorum && !self.has(DELIVERY_LIMIT)).then(|| {
            let mut table = self.table.clone();
            table.insert(DELIVERY_LIMIT.into(), AMQPValue::LongLongInt(-1));
            table
        })
    }

    pub(super) fn lift_delivery_limit(&self) -> bool {
        matches!(self.table.inner().get(DELIVERY_LIMIT), Some(AMQPValue::LongLongInt(..0)))
    }

    pub(super) fn dead_letter_exchange(&self) -> Option<&str> {
        self.text(DEAD_LETTER_EXCHANGE)
    }

    /// The first argument by which the broker may drop a message that nobody has read.
    pub(super) fn dropping(&self, keeps_dead_letters: bool) -> Option<&'static str> {
        let refuses_when_full = match self.text("x-overflow") {
            Some("reject-publish") => true,
            // A quorum queue does not know this one, and drops its oldest message instead.
            Some("reject-publish-dlx") => self.queue_type == QueueType::Classic,
            _ => false,
        };
        [
            ("x-expires", false),
            ("x-message-ttl", keeps_dead_letters),
            ("x-max-length", keeps_dead_letters || refuses_when_full),
            ("x-max-length-bytes", keeps_dead_letters || refuses_when_full),
        ]
        .into_iter()
        .find_map(|(name, is_safe)| (self.has(name) && !is_safe).then_some(name))
    }

    fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.table.inner().get(name)?.as_long_string()?.as_bytes()).ok()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.table.contains_key(name)
    }
}

/// A URI has only text, and the broker checks each argument's type.
fn typed(name: &str, text: String) -> AMQPValue {
    let is_a_name = matches!(name, DEAD_LETTER_EXCHANGE | "x-dead-letter-routing-key");
    match (text.parse(), text.parse()) {
        (Ok(number), _) if !is_a_name => AMQPValue::LongLongInt(number),
        (_, Ok(flag)) if !is_a_name => AMQPValue::Boolean(flag),
        _ => AMQPValue::LongString(text.into()),
    }
}
