//! What the sinks of all brokers share.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::engine::task::BoxFuture;
use crate::telemetry::logging::quoted;
use crate::{BoxError, CamelError, Setup, StepLifecycle};

pub(crate) enum Refusal {
    OfMessage(BoxError),
    OfDestination(BoxError),
    Outage(BoxError),
}

impl Refusal {
    pub(crate) fn cause(self) -> BoxError {
        let (Self::OfMessage(cause) | Self::OfDestination(cause) | Self::Outage(cause)) = self;
        cause
    }

    /// `is_fixed` says that every message goes to the same destination. A refusal of that
    /// destination is then an outage, and not a failure of this message.
    pub(crate) fn into_error(self, uri: &str, is_fixed: bool) -> BoxError {
        match self {
            Self::OfMessage(cause) => CamelError::InvalidMessage(
                format!("`{uri}` cannot take the message: {cause}").into(),
            )
            .into(),
            Self::OfDestination(cause) if !is_fixed => cause,
            Self::OfDestination(cause) | Self::Outage(cause) => {
                CamelError::unavailable(uri, cause).into()
            }
        }
    }
}

/// The connection that a broker's sinks share.
pub(crate) trait Outlet: Send + Sync + 'static {
    type Destination: Send + Sync;

    /// Connects, and finds out whether the broker takes messages for the destination.
    fn open<'a>(
        &'a self,
        destination: Option<&'a Self::Destination>,
    ) -> BoxFuture<'a, Result<(), BoxError>>;

    fn disconnect(&self);
}

/// Has `start()` connect and check the `fixed` destination, and `stop()` disconnect. A producer
/// that is made after `start()` connects at its first message instead.
pub(crate) fn open_at_start<O: Outlet>(
    setup: &mut Setup,
    uri: String,
    outlet: &Arc<O>,
    fixed: Option<O::Destination>,
) {
    if setup.is_late_producer() {
        return;
    }
    let closings = setup.resources.shared::<Closings>();
    let make = || Arc::new(Closing(Arc::clone(outlet))) as Arc<dyn StepLifecycle>;
    setup.register_lifecycle(Arc::clone(
        closings.0.lock().entry(Arc::as_ptr(outlet).addr()).or_insert_with(make),
    ));
    setup.register_lifecycle(Arc::new(Opening { uri, outlet: Arc::clone(outlet), fixed }));
}

/// The lifecycle that closes each shared connection, by the connection's address. All sinks of a
/// connection register the same lifecycle, so it shuts down only with the last of them.
#[derive(Default)]
struct Closings(Mutex<HashMap<usize, Arc<dyn StepLifecycle>>>);

struct Closing<O>(Arc<O>);

#[async_trait]
impl<O: Outlet> StepLifecycle for Closing<O> {
    fn name(&self) -> &'static str {
        "connection to a broker"
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        self.0.disconnect();
        Ok(())
    }
}

struct Opening<O: Outlet> {
    uri: String,
    outlet: Arc<O>,
    fixed: Option<O::Destination>,
}

#[async_trait]
impl<O: Outlet> StepLifecycle for Opening<O> {
    fn name(&self) -> &str {
        &self.uri
    }

    async fn start(&self) -> Result<(), BoxError> {
        self.outlet.open(self.fixed.as_ref()).await
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        Ok(())
    }
}

/// Appends a value from a message to a destination's name. Characters such as `.`, `*`, `#` and `:`
/// are refused, since they are special to a broker and cannot be escaped.
pub(crate) fn append_word(word: &str, name: &mut String) -> Result<(), CamelError> {
    const MAX_WORD: usize = 128;
    if word.len() > MAX_WORD
        || !word.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '-' | '_'))
    {
        return Err(CamelError::InvalidMessage(format!(
            "{} cannot be part of a destination's name, which takes up to {MAX_WORD} bytes of letters, digits, `-` and `_`",
            quoted(word)
        ).into()));
    }
    name.push_str(word);
    Ok(())
}
