use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{ClaimCheckRepository, IdempotentRepository};
use crate::CamelError;

/// Shared values by name. A name is registered once.
pub struct NamedRegistry<T: ?Sized>(Mutex<BTreeMap<String, Arc<T>>>);

/// Claim-check repositories by name.
pub type ClaimCheckRegistry = NamedRegistry<dyn ClaimCheckRepository>;
/// A [`ClaimCheckRegistry`] with several owners.
pub type SharedClaimCheckRegistry = Arc<ClaimCheckRegistry>;
/// Idempotent repositories by name.
pub type IdempotentRegistry = NamedRegistry<dyn IdempotentRepository>;
/// An [`IdempotentRegistry`] with several owners.
pub type SharedIdempotentRegistry = Arc<IdempotentRegistry>;

impl<T: ?Sized> NamedRegistry<T> {
    /// An empty registry.
    #[must_use]
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// Registers `value` as `name`.
    ///
    /// # Errors
    /// [`CamelError::Configuration`] if the name is taken; the first value stays.
    pub fn register(&self, name: impl Into<String>, value: Arc<T>) -> Result<(), CamelError> {
        match self.0.lock().entry(name.into()) {
            Entry::Vacant(place) => {
                place.insert(value);
                Ok(())
            }
            Entry::Occupied(taken) => Err(CamelError::configuration(format!(
                "the name `{}` is already registered; choose another",
                taken.key()
            ))),
        }
    }

    /// The value registered as `name`.
    #[must_use]
    pub fn get(&self, name: &str) -> Option<Arc<T>> {
        self.0.lock().get(name).cloned()
    }

    /// Every registered name, sorted.
    #[must_use]
    pub fn names(&self) -> Vec<String> {
        self.0.lock().keys().cloned().collect()
    }

    pub(crate) fn remove(&self, name: &str) -> Option<Arc<T>> {
        self.0.lock().remove(name)
    }

    pub(crate) fn replace(&self, name: &str, value: Arc<T>) {
        self.0.lock().insert(name.to_owned(), value);
    }

    pub(crate) fn get_or_register(&self, name: &str, make: impl FnOnce() -> Arc<T>) -> Arc<T> {
        Arc::clone(self.0.lock().entry(name.to_owned()).or_insert_with(make))
    }
}

impl<T: ?Sized> Default for NamedRegistry<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: ?Sized> fmt::Debug for NamedRegistry<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("NamedRegistry").field(&self.names()).finish()
    }
}
