//! A user name and password, fixed or supplied anew for each connection.

use std::sync::Arc;
use std::time::Duration;

use super::within;
use crate::BoxError;
use crate::backend::{BoxFuture, WithCauses, contain_panic};

/// A user name and its password or token. It has no `Debug`, so that it cannot be logged.
#[derive(Clone, PartialEq, Eq)]
pub struct Credentials {
    /// Who signs in.
    pub user: String,
    /// The secret.
    pub password: String,
}

type Callback = dyn Fn() -> BoxFuture<'static, Result<(String, String), BoxError>> + Send + Sync;

/// The user's callback for credentials that rotate.
#[derive(Clone)]
pub struct CredentialsCallback(Arc<Callback>);

impl CredentialsCallback {
    /// `callback` gives the user name and the password.
    pub fn new<F>(callback: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(String, String), BoxError>> + Send + 'static,
    {
        Self(Arc::new(move || Box::pin(callback())))
    }

    /// The credentials for a connection that is about to be made.
    ///
    /// # Errors
    /// If the callback fails, panics, or takes longer than `limit`.
    pub async fn call(&self, limit: Duration) -> Result<Credentials, BoxError> {
        match within(limit, contain_panic(Box::pin(async { self.0().await }))).await {
            Ok((user, password)) => Ok(Credentials { user, password }),
            Err(error) => Err(format!("`credentials_from` failed: {}", WithCauses(&*error)).into()),
        }
    }
}
