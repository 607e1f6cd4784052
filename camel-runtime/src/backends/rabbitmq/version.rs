//! The broker's version, which it states in its first frame. The client does not keep it.

use std::sync::{Arc, OnceLock};

use amq_protocol::frame::{AMQPFrame, parse_frame};
use amq_protocol::protocol::{AMQPClass, connection};
use lapin::types::AMQPValue;

/// The major and minor version. Clones share it.
#[derive(Clone, Default)]
pub(super) struct BrokerVersion(Arc<OnceLock<(u32, u32)>>);

impl BrokerVersion {
    /// Notes the version, if `frame` is a `connection.start` that states one.
    pub(super) fn read_from(&self, frame: &[u8]) -> Option<()> {
        let (_, AMQPFrame::Method(_, AMQPClass::Connection(connection::AMQPMethod::Start(start)))) =
            parse_frame(frame).ok()?
        else {
            return None;
        };
        let AMQPValue::LongString(text) = start.server_properties.inner().get("version")? else {
            return None;
        };
        let mut numbers = str::from_utf8(text.as_bytes()).ok()?.split('.').map(str::parse);
        self.0.set((numbers.next()?.ok()?, numbers.next()?.ok()?)).ok()
    }

    /// False if the broker stated no version.
    pub(super) fn is_before(&self, major: u32, minor: u32) -> bool {
        self.0.get().is_some_and(|version| *version < (major, minor))
    }
}
