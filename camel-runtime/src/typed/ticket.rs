use std::fmt;
use std::marker::PhantomData;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{BodyType, Witness};
use crate::steps::{Step, StepResult};
use crate::{Body, Exchange, Text};

/// The body while a `T` is in a claim-check repository. It has the key, and none of `T`'s fields.
///
/// `claim_check(Set, ..)` leaves one in a typed stretch. It is sent as its key, and a route that
/// receives that starts with `body_as(Ticket<T>)`.
///
/// ```
/// use camel_runtime::Ticket;
/// #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// struct Order { id: u64 }
///
/// # camel_runtime::doc_route! { r#"{"id":7}"# => "7",
/// .body_as(Order)
/// .claim_check(Set, "order-${body.id}")
/// .filter(|ticket: &Ticket<Order>| ticket.key() == "order-7")
/// .claim_check(GetAndRemove, body())
/// .map(|order| order.id)
/// # }
/// ```
pub struct Ticket<T> {
    key: Text,
    payload: PhantomData<fn() -> T>,
}

impl<T> Ticket<T> {
    /// The ticket for a payload that is stored under `key`.
    pub fn new(key: impl Into<Text>) -> Self {
        Self { key: key.into(), payload: PhantomData }
    }

    /// The key under which the payload is stored.
    #[must_use]
    pub fn key(&self) -> &str {
        &self.key
    }
}

impl<T> Clone for Ticket<T> {
    fn clone(&self) -> Self {
        Self::new(self.key.clone())
    }
}

impl<T> PartialEq for Ticket<T> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<T> Eq for Ticket<T> {}

impl<T> fmt::Debug for Ticket<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ticket").field(&self.key).finish()
    }
}

impl<T> Serialize for Ticket<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.key)
    }
}

impl<'de, T> Deserialize<'de> for Ticket<T> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        String::deserialize(source).map(Self::new)
    }
}

/// Follows a step that stores a `T`, and makes the key that it left a `Ticket<T>`.
pub fn checked_in<T: BodyType>(_: Witness<T>) -> impl Step {
    CheckedIn(PhantomData::<fn() -> T>)
}

struct CheckedIn<T>(PhantomData<fn() -> T>);

impl<T: BodyType> Step for CheckedIn<T> {
    const NEVER_WAITS: bool = true;

    #[inline]
    fn run_now(&self, exchange: &mut Exchange) -> StepResult {
        let body = &mut exchange.input.body;
        // A body that is still a value was below `min_size`, and has not been stored.
        if T::IS_TYPED
            && let Body::Text(key) = body
        {
            let ticket = Ticket::<T>::new(key.clone());
            body.attach(ticket);
        }
        Ok(())
    }
}
