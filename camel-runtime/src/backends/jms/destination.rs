use std::fmt;

use fe2o3_amqp::types::primitives::Symbol;

/// The numbers are those of the annotations `x-opt-jms-dest` and `x-opt-jms-reply-to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Queue = 0,
    Topic = 1,
    TemporaryQueue = 2,
    TemporaryTopic = 3,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Destination {
    pub(super) kind: Kind,
    pub(super) name: String,
}

impl Kind {
    pub(super) const ALL: [Self; 4] =
        [Self::Queue, Self::Topic, Self::TemporaryQueue, Self::TemporaryTopic];

    pub(super) fn word(self) -> &'static str {
        ["queue", "topic", "temp-queue", "temp-topic"][self as usize]
    }

    /// The link capability for this kind. Without one, Artemis creates every new address as a
    /// topic.
    pub(super) fn capability(self) -> Symbol {
        ["queue", "topic", "temporary-queue", "temporary-topic"][self as usize].into()
    }

    pub(super) fn is_temporary(self) -> bool {
        matches!(self, Self::TemporaryQueue | Self::TemporaryTopic)
    }
}

impl Destination {
    /// `queue:name`, `queue://name`, or a name alone, which is of the kind `otherwise`.
    pub(super) fn parse(text: &str, otherwise: Kind) -> Self {
        let with_kind = Kind::ALL.into_iter().find_map(|kind| {
            let name = text.strip_prefix(kind.word())?.strip_prefix(':')?;
            Some((kind, name.strip_prefix("//").unwrap_or(name)))
        });
        let (kind, name) = with_kind.unwrap_or((otherwise, text));
        Self { kind, name: name.to_owned() }
    }
}

/// The form that the header `JMSReplyTo` has.
impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind.word(), self.name)
    }
}
