//! What a broker says about itself when a connection opens.

use super::destination::{Destination, Kind};
use super::encoding::{Item, Malformed};
use crate::backend::quoted;

/// The capability to hold a message until its delivery time.
pub(super) const DELAYED_DELIVERY: &str = "DELAYED_DELIVERY";
/// The capability to let several connections read one durable subscription.
pub(super) const SHARED_SUBSCRIPTIONS: &str = "SHARED-SUBS";
/// RabbitMQ offers this from 4.0, along with its management node and its present addresses.
const LINK_PAIRS: &str = "LINK_PAIR_V1_0";

/// The brokers that do something which their capabilities do not reveal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Product {
    Artemis,
    Classic,
    Rabbitmq,
    RabbitmqBefore4,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Offer {
    pub(super) product: Product,
    /// The product and its version, for messages.
    pub(super) name: String,
    capabilities: Vec<String>,
    queue_prefix: String,
    topic_prefix: String,
}

impl Offer {
    /// Reads the fields of an `open` frame.
    pub(super) fn read(open: Item<'_>) -> Result<Self, Malformed> {
        let [.., offered, _, properties] = open.fields::<10>()?;
        let mut values = [""; 4];
        properties.for_each_entry(|key, value| {
            let names = ["product", "version", "queue-prefix", "topic-prefix"];
            if let Some(index) = names.iter().position(|name| key.text() == Ok(name)) {
                values[index] = value.text().unwrap_or_default();
            }
            Ok(())
        })?;
        let [product, version, queue_prefix, topic_prefix] = values;
        let capabilities = offered.symbols()?;
        let name = match product {
            "" => "the broker".to_owned(),
            _ => format!("the broker {}", quoted(format!("{product} {version}").trim_end())),
        };
        let product = match product {
            "ActiveMQ" => Product::Classic,
            "RabbitMQ" if capabilities.iter().any(|name| name == LINK_PAIRS) => Product::Rabbitmq,
            "RabbitMQ" => Product::RabbitmqBefore4,
            _ if product.to_lowercase().contains("artemis") => Product::Artemis,
            _ => Product::Unknown,
        };
        Ok(Self {
            product,
            name,
            capabilities,
            queue_prefix: queue_prefix.to_owned(),
            topic_prefix: topic_prefix.to_owned(),
        })
    }

    pub(super) fn has(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|offered| offered == capability)
    }

    /// The destination's name behind the prefix by which the broker tells its kind. A name that has
    /// such a prefix already is left as it is.
    pub(super) fn prefixed(&self, Destination { kind, name }: &Destination) -> String {
        let prefix = |kind| match kind {
            Kind::Queue => self.queue_prefix.as_str(),
            Kind::Topic => self.topic_prefix.as_str(),
            Kind::TemporaryQueue if self.product == Product::Classic => "temp-queue://",
            Kind::TemporaryTopic if self.product == Product::Classic => "temp-topic://",
            Kind::TemporaryQueue | Kind::TemporaryTopic => "",
        };
        let starts_name = |prefix: &str| !prefix.is_empty() && name.starts_with(prefix);
        if Kind::ALL.into_iter().map(prefix).any(starts_name) {
            return name.clone();
        }
        [prefix(*kind), name].concat()
    }
}
