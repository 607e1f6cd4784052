//! What every client of a server needs: its URL, TLS, and a connection that is made again.

mod dialer;
mod reconnecting;
mod server_url;
mod tls;

pub(crate) use dialer::{Dialer, Socket, dialer_settings};
pub(crate) use reconnecting::{Connect, Reconnecting};
pub(crate) use server_url::{Credentials, Host, ServerUrl};
pub use tls::Tls;

use std::time::Duration;

use crate::BoxError;

/// Gives up on `future` after `limit`, with an error that says so.
pub(crate) async fn within<T, E: Into<BoxError>>(
    limit: Duration,
    future: impl Future<Output = Result<T, E>>,
) -> Result<T, BoxError> {
    match tokio::time::timeout(limit, future).await {
        Ok(result) => result.map_err(Into::into),
        Err(_) => Err(format!("no answer within {limit:?}").into()),
    }
}
