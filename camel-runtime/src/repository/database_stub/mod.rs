//! What stands in for a database in a unit test: its keys, its payloads and its transactions.

mod keys;
mod payloads;
mod transaction;

use std::fmt;
use std::sync::Arc;

use keys::StubKeys;
use parking_lot::Mutex;
use payloads::StubPayloads;
pub use transaction::StubTransaction;

use super::{DatabaseId, NamedRegistry, Transaction};
use crate::setup::Resources;
use crate::{CamelError, IdempotentRepository};

/// Stands in for a `PostgresStore` in a test. Made by `CamelContext::stub_database`.
///
/// Its transactions commit and roll back keys, and what is sent to a stubbed `outbox:`. It runs no SQL.
///
/// ```
/// use camel_runtime::prelude::*;
///
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let context = CamelContext::new();
/// context.add_route(route! {
///     from("direct:pay").idempotent_consumer(header("id"), repository = "postgres", transactional = true) {}
/// })?;
/// let database = context.stub_database("postgres")?;
/// let pay = context.producer(endpoint!("direct:pay"))?;
/// context.start().await?;
///
/// database.fail_next_commits(1, "the server is away");
/// assert!(pay.send(Message::new("a payment").with_header("id", 1)).await.is_err());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct DatabaseStub {
    server: Arc<Server>,
    namespaces: Arc<NamedRegistry<StubKeys>>,
}

/// What the repositories and transactions of one stub share.
struct Server {
    id: DatabaseId,
    /// What logs and errors call it.
    name: String,
    /// How many commits are still to fail, and their error.
    failures: Mutex<(usize, String)>,
}

impl DatabaseStub {
    /// The stub of this name. A new one replaces whatever is registered under the name.
    pub(crate) fn named(name: &str, resources: &Resources) -> Self {
        if let Some(stub) = Self::find(name, resources) {
            return stub;
        }
        let shown = format!("stub of {name}");
        let server =
            Server { id: DatabaseId::unique(), name: shown.clone(), failures: Mutex::default() };
        let stub = Self { server: Arc::new(server), namespaces: Arc::default() };
        resources.connections.replace(name, Arc::new(stub.clone()));
        resources.idempotent_repositories.replace(name, stub.idempotent_repository(name));
        resources.claim_check_repositories.replace(name, Arc::new(StubPayloads::new(shown)));
        stub
    }

    pub(crate) fn find(name: &str, resources: &Resources) -> Option<Self> {
        resources.connections.get(name)?.downcast_ref().cloned()
    }

    /// Rolls back the next `count` transactions that try to commit. Each fails with an outage that
    /// has this text.
    pub fn fail_next_commits(&self, count: usize, error: impl Into<String>) {
        *self.server.failures.lock() = (count, error.into());
    }

    /// The keys under `namespace`, for routes that know a repository of this database by another name.
    /// The repository that has the stub's own name has that name as its namespace.
    #[must_use]
    pub fn idempotent_repository(&self, namespace: &str) -> Arc<dyn IdempotentRepository> {
        let make = || Arc::new(StubKeys::new(Arc::clone(&self.server)));
        self.namespaces.get_or_register(namespace, make)
    }
}

#[allow(dead_code, reason = "it is for back ends behind features")]
impl DatabaseStub {
    /// The id that its repositories and transactions have.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn id(&self) -> DatabaseId {
        self.server.id
    }

    /// Opens a transaction that has no key.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn begin(&self) -> Arc<dyn Transaction> {
        Arc::new(StubTransaction::new(Arc::clone(&self.server)))
    }
}

impl Server {
    fn allow_commit(&self) -> Result<(), CamelError> {
        let (left @ 1.., error) = &mut *self.failures.lock() else { return Ok(()) };
        *left -= 1;
        Err(CamelError::repository(&self.name, error.as_str()))
    }
}

impl fmt::Debug for DatabaseStub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DatabaseStub").field(&self.server.name).finish()
    }
}
