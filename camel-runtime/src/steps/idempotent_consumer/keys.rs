use std::fmt;
use std::sync::Arc;

use super::stored_key::{check_namespace, stored_key};
use crate::expression::Key;
use crate::settle::KeyStore;
use crate::{CamelError, IdempotentRepository, KeyState, Text};

/// The keys of an `idempotent_consumer`, for an operator. It takes a key as the route evaluates it,
/// and applies the namespace and any digest as the step does. It needs no running context.
///
/// ```
/// use camel_runtime::{IdempotentKeys, KeyState, prelude::*};
///
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// # let context = CamelContext::new();
/// let repository = context.idempotent_repository("memory").ok_or("no such repository")?;
/// let keys = IdempotentKeys::of(repository).namespace("orders")?;
/// if keys.state("A-17").await? == KeyState::Done {
///     keys.forget("A-17").await?;
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct IdempotentKeys {
    repository: Arc<dyn IdempotentRepository>,
    store: Arc<KeyStore>,
    namespace: Option<Text>,
}

impl IdempotentKeys {
    /// The keys of a consumer with no `namespace`.
    #[must_use]
    pub fn of(repository: Arc<dyn IdempotentRepository>) -> Self {
        Self { store: KeyStore::of(&repository), repository, namespace: None }
    }

    /// The keys of the consumers with this `namespace`.
    ///
    /// # Errors
    /// If no consumer could have it.
    pub fn namespace(self, namespace: &str) -> Result<Self, CamelError> {
        check_namespace(namespace).map_err(CamelError::configuration)?;
        Ok(Self { namespace: Some(namespace.into()), ..self })
    }

    /// Whether the key is absent, in flight or done.
    ///
    /// # Errors
    /// If the repository fails.
    pub async fn state(&self, key: impl AsRef<[u8]>) -> Result<KeyState, CamelError> {
        self.store.leases().inspect(&self.stored(key.as_ref())).await
    }

    /// Frees a key that is in flight, so that a duplicate need not wait for its lease. A done key
    /// stays done. True if it was in flight.
    ///
    /// A worker that still holds the key finds out only at its next renewal, so it and the
    /// duplicate may both do the work.
    ///
    /// # Errors
    /// If the repository fails, or has no [`Leases::revoke`](crate::Leases::revoke).
    pub async fn release(&self, key: impl AsRef<[u8]>) -> Result<bool, CamelError> {
        let key = self.stored(key.as_ref());
        self.store.leases().revoke(&key).await.inspect(|_| self.store.wake_duplicates(&key))
    }

    /// Makes the key absent, whatever its state, so that its next message runs the block.
    ///
    /// # Errors
    /// If the repository fails.
    pub async fn forget(&self, key: impl AsRef<[u8]>) -> Result<(), CamelError> {
        let key = self.stored(key.as_ref());
        if self.repository.leases().is_none() {
            self.store.leases().revoke(&key).await?;
        }
        self.repository.remove(&key).await.inspect(|()| self.store.wake_duplicates(&key))
    }

    fn stored(&self, key: &[u8]) -> Text {
        let key = str::from_utf8(key)
            .map_or_else(|_| Key::NotUtf8(key.into()), |text| Key::Text(text.into()));
        stored_key(self.namespace.as_ref(), key)
    }
}

impl fmt::Debug for IdempotentKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IdempotentKeys")
            .field("repository", &self.repository.name())
            .field("namespace", &self.namespace)
            .finish_non_exhaustive()
    }
}
