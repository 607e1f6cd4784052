//! What the sinks of all brokers share.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::engine::task::BoxFuture;
use crate::error::WithCauses;
use crate::telemetry::logging::quoted;
use crate::{BoxError, CamelError, Setup, StepLifecycle};

/// Why a broker did not take a message.
pub enum SendFailure {
    /// It would never take this message.
    Message(BoxError),
    /// The destination is missing, or closed to us.
    Destination(BoxError),
    /// It has answered that the destination takes no message now, as when a queue is full.
    Rejected(BoxError),
    /// It would take no message now.
    Outage(BoxError),
}

impl SendFailure {
    /// The error, whatever its kind.
    pub fn cause(self) -> BoxError {
        let (Self::Message(cause)
        | Self::Destination(cause)
        | Self::Rejected(cause)
        | Self::Outage(cause)) = self;
        cause
    }

    /// `is_fixed` says that every message goes to the same destination. A refusal of that
    /// destination is then an outage, and not a failure of this message.
    pub fn into_error(self, uri: &str, is_fixed: bool) -> BoxError {
        match self {
            Self::Message(cause) => CamelError::InvalidMessage(
                format!("`{uri}` cannot take the message: {}", WithCauses(&*cause)).into(),
            )
            .into(),
            Self::Destination(cause) if !is_fixed => cause,
            Self::Destination(cause) | Self::Rejected(cause) | Self::Outage(cause) => {
                CamelError::unavailable(uri, cause).into()
            }
        }
    }
}

/// The connection that a broker's sinks share.
pub trait SinkConnection: Send + Sync + 'static {
    /// What `open` checks.
    type Destination: Send + Sync;

    /// Connects, and finds out whether the broker takes messages for the destination.
    fn open<'a>(
        &'a self,
        destination: Option<&'a Self::Destination>,
    ) -> BoxFuture<'a, Result<(), BoxError>>;

    /// Closes the connection. The next send makes a new one.
    fn disconnect(&self);
}

/// Has `start()` connect and check the `fixed` destination, and `stop()` disconnect. A producer
/// that is made after `start()` connects at its first message instead.
pub fn open_at_start<O: SinkConnection>(
    setup: &mut Setup,
    uri: String,
    connection: &Arc<O>,
    fixed: Option<O::Destination>,
) {
    if setup.is_late_producer() {
        return;
    }
    let disconnectors = setup.resources.shared::<Disconnectors>();
    let make = || Arc::new(Disconnector(Arc::clone(connection))) as Arc<dyn StepLifecycle>;
    setup.register_lifecycle(Arc::clone(
        disconnectors.0.lock().entry(Arc::as_ptr(connection).addr()).or_insert_with(make),
    ));
    setup.register_lifecycle(Arc::new(StartupCheck {
        uri,
        connection: Arc::clone(connection),
        fixed,
    }));
}

/// The lifecycle that closes each shared connection, by the connection's address. All sinks of a
/// connection register the same lifecycle, so it shuts down only with the last of them.
#[derive(Default)]
struct Disconnectors(Mutex<HashMap<usize, Arc<dyn StepLifecycle>>>);

struct Disconnector<O>(Arc<O>);

#[async_trait]
impl<O: SinkConnection> StepLifecycle for Disconnector<O> {
    fn name(&self) -> &'static str {
        "connection to a broker"
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        self.0.disconnect();
        Ok(())
    }
}

struct StartupCheck<O: SinkConnection> {
    uri: String,
    connection: Arc<O>,
    fixed: Option<O::Destination>,
}

#[async_trait]
impl<O: SinkConnection> StepLifecycle for StartupCheck<O> {
    fn name(&self) -> &str {
        &self.uri
    }

    async fn start(&self) -> Result<(), BoxError> {
        self.connection.open(self.fixed.as_ref()).await
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        Ok(())
    }
}

/// Appends a value from a message to a destination's name. Characters such as `.`, `*`, `#` and `:`
/// are refused, since they are special to a broker and cannot be escaped.
pub fn append_word(word: &str, name: &mut String) -> Result<(), CamelError> {
    const MAX_WORD: usize = 128;
    if word.len() > MAX_WORD
        || !word
            .chars()
            .all(|character| character.is_alphanumeric() || matches!(character, '-' | '_'))
    {
        return Err(CamelError::InvalidMessage(format!(
            "{} cannot be part of a destination's name, which takes up to {MAX_WORD} bytes of letters, digits, `-` and `_`",
            quoted(word)
        ).into()));
    }
    name.push_str(word);
    Ok(())
}
