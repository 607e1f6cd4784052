//! What the broker says about itself on a connection, and the client does not keep: its version,
//! and why it blocks publishers.

use std::sync::{Arc, OnceLock};

use amq_protocol::frame::{AMQPFrame, parse_frame};
use amq_protocol::protocol::{AMQPClass, connection::AMQPMethod};
use lapin::types::FieldTable;
use tokio::sync::watch;

/// How a method frame on the connection's own channel begins.
const CONNECTION_METHOD: [u8; 3] = [1, 0, 0];

/// Clones share what has been read.
#[derive(Clone, Default)]
pub(super) struct Notices {
    product: Arc<OnceLock<Product>>,
    alarm: watch::Sender<Option<String>>,
}

struct Product {
    is_rabbitmq: bool,
    /// The major and minor version.
    version: (u32, u32),
}

impl Notices {
    pub(super) fn read_from(&self, frame: &[u8]) {
        if !frame.starts_with(&CONNECTION_METHOD) {
            return;
        }
        let Ok((_, AMQPFrame::Method(_, AMQPClass::Connection(method)))) = parse_frame(frame)
        else {
            return;
        };
        match method {
            AMQPMethod::Start(start) => {
                _ = product_in(&start.server_properties).map(|product| self.product.set(product));
            }
            AMQPMethod::Blocked(blocked) => {
                self.alarm.send_replace(Some(blocked.reason.to_string()));
            }
            AMQPMethod::Unblocked(_) => _ = self.alarm.send_replace(None),
            _ => {}
        }
    }

    /// False if the broker stated no version.
    pub(super) fn is_before(&self, major: u32, minor: u32) -> bool {
        self.product.get().is_some_and(|product| product.version < (major, minor))
    }

    pub(super) fn is_rabbitmq_from(&self, major: u32, minor: u32) -> bool {
        self.product.get().is_some_and(|product| product.is_rabbitmq)
            && !self.is_before(major, minor)
    }

    /// From RabbitMQ 4 a quorum queue drops a message after 20 deliveries, unless told otherwise.
    pub(super) fn has_default_delivery_limit(&self) -> bool {
        self.is_rabbitmq_from(4, 0)
    }

    /// Why the broker blocks publishers, if it does: such as "low on memory".
    pub(super) fn alarm(&self) -> Option<String> {
        self.alarm.borrow().clone()
    }

    pub(super) async fn until_no_alarm(&self) {
        _ = self.alarm.subscribe().wait_for(Option::is_none).await;
    }
}

fn product_in(properties: &FieldTable) -> Option<Product> {
    let text = |name: &str| {
        str::from_utf8(properties.inner().get(name)?.as_long_string()?.as_bytes()).ok()
    };
    let mut numbers = text("version")?.split('.').map(str::parse);
    Some(Product {
        is_rabbitmq: text("product").is_some_and(|name| name.contains("RabbitMQ")),
        version: (numbers.next()?.ok()?, numbers.next()?.ok()?),
    })
}
