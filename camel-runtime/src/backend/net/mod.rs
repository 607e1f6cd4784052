//! What every client of a server needs: its URL, TLS, and a connection that is made again.

mod credentials;
mod dialer;
#[cfg(any(feature = "http", feature = "kafka"))]
mod oidc;
mod reconnecting;
mod server_url;
mod tls;
mod url_option;
mod verifier;

pub use crate::__dialer_settings as dialer_settings;
pub use credentials::{Credentials, CredentialsCallback};
pub use dialer::{Dialer, Socket};
#[cfg(feature = "http")]
pub use oidc::{ESCAPED_IN_URL, MAX_TOKEN_LIFETIME};
#[cfg(any(feature = "http", feature = "kafka"))]
pub use oidc::{OidcClient, TokenCallback, TokenSource};
pub use reconnecting::{Connect, Reconnecting};
pub use server_url::{Host, ServerUrl};
pub use tls::Tls;
pub use url_option::UrlOption;

use std::time::Duration;

use crate::BoxError;

/// Gives up on `future` after `limit`, with an error that says so.
pub async fn within<T, E: Into<BoxError>>(
    limit: Duration,
    future: impl Future<Output = Result<T, E>>,
) -> Result<T, BoxError> {
    match tokio::time::timeout(limit, future).await {
        Ok(result) => result.map_err(Into::into),
        Err(_) => Err(format!("no answer within {limit:?}").into()),
    }
}
