//! What the broker says about itself on a connection, and the client does not keep: its version,
//! and why it blocks publishers.

use std::sync::{Arc, OnceLock};

use amq_protocol::frame::{AMQPFrame, parse_frame};
use amq_protocol::protocol::{AMQPClass, connection::AMQPMethod};
use lapin::types::{AMQPValue, FieldTable};
use tokio::sync::watch;

/// How a method frame on the connection's own channel begins.
const CONNECTION_METHOD: [u8; 3] = [1, 0, 0];

/// Clones share what has been read.
#[derive(Clone, Default)]
pub(super) struct Notices {
    /// The major and minor version.
    version: Arc<OnceLock<(u32, u32)>>,
    alarm: watch::Sender<Option<String>>,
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
                _ = version_in(&start.server_properties).map(|version| self.version.set(version));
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
        self.version.get().is_some_and(|version| *version < (major, minor))
    }

    /// From RabbitMQ 4 a quorum queue drops a message after 20 deliveries, unless told otherwise.
    pub(super) fn has_default_delivery_limit(&self) -> bool {
        self.version.get().is_some_and(|(major, _)| *major >= 4)
    }

    /// Why the broker blocks publishers, if it does: such as "low on memory".
    pub(super) fn alarm(&self) -> Option<String> {
        self.alarm.borrow().clone()
    }

    pub(super) async fn until_no_alarm(&self) {
        _ = self.alarm.subscribe().wait_for(Option::is_none).await;
    }
}

fn version_in(properties: &FieldTable) -> Option<(u32, u32)> {
    let AMQPValue::LongString(text) = properties.inner().get("version")? else { return None };
    let mut numbers = str::from_utf8(text.as_bytes()).ok()?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
