//! Opening a TCP or TLS connection to the first host of a URL that answers.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::{Credentials, CredentialsCallback, Host, ServerUrl, Tls, within};
use crate::error::WithCauses;
use crate::{BoxError, CamelError};

/// A connection, with or without TLS.
pub trait Socket: AsyncRead + AsyncWrite + fmt::Debug + Send + Sync + Unpin {}

impl<S: AsyncRead + AsyncWrite + fmt::Debug + Send + Sync + Unpin> Socket for S {}

/// How to reach a broker.
#[derive(Clone)]
pub struct Dialer {
    /// The hosts, and any fixed credentials.
    pub url: ServerUrl,
    /// It takes the place of the URL's credentials.
    pub credentials_from: Option<CredentialsCallback>,
    /// The certificates that the user gave.
    pub tls: Option<Tls>,
    /// The limit on connecting to one host, and on each call.
    pub timeout: Duration,
}

impl Dialer {
    /// `schemes` holds the plain scheme and then the TLS one, each with its default port. Only the
    /// TLS one may end in `s`.
    pub fn new(url: &str, schemes: [(&str, u16); 2]) -> Result<Self, CamelError> {
        Self::with_options(url, schemes, &[])
    }

    /// As [`new`](Self::new), for a URL that may have the `accepted` options. They are written as
    /// for [`ServerUrl::parse_with_options`].
    pub fn with_options(
        url: &str,
        schemes: [(&str, u16); 2],
        accepted: &[&str],
    ) -> Result<Self, CamelError> {
        let url = ServerUrl::parse_with_options(url, &schemes, accepted)
            .map_err(CamelError::configuration)?;
        Ok(Self { url, credentials_from: None, tls: None, timeout: Duration::from_secs(30) })
    }

    /// Checks the settings. The result is `None` if the scheme is plain.
    pub fn checked_tls(&self) -> Result<Option<Tls>, &'static str> {
        if !(Duration::from_millis(1)..=Duration::from_hours(1)).contains(&self.timeout) {
            return Err("a connection's `timeout` must be from 1ms to an hour");
        }
        Tls::for_url(self.tls.clone(), self.url.scheme.ends_with('s'))
    }

    /// The credentials for a connection that is about to be made.
    ///
    /// # Errors
    /// If the user's callback fails.
    pub async fn credentials(&self) -> Result<Option<Credentials>, BoxError> {
        match &self.credentials_from {
            Some(callback) => callback.call(self.timeout).await.map(Some),
            None => Ok(self.url.credentials.clone()),
        }
    }

    /// Tries each host in order. `open` speaks the broker's protocol.
    pub async fn dial<T, F: Future<Output = Result<T, BoxError>>>(
        &self,
        open: impl Fn(Host, Box<dyn Socket>) -> F,
    ) -> Result<T, BoxError> {
        let tls = self
            .checked_tls()?
            .map(|tls| tls.client_config())
            .transpose()?
            .map(|config| TlsConnector::from(Arc::new(config)));
        let mut failures = Vec::new();
        for host in &self.url.hosts {
            let opening = async {
                let plain = TcpStream::connect((host.name.as_str(), host.port)).await?;
                plain.set_nodelay(true)?;
                let socket: Box<dyn Socket> = match &tls {
                    None => Box::new(plain),
                    Some(tls) => Box::new(tls.connect(host.name.clone().try_into()?, plain).await?),
                };
                open(host.clone(), socket).await
            };
            match within(self.timeout, Box::pin(opening)).await {
                Ok(opened) => return Ok(opened),
                Err(error) => {
                    failures.push(format!("cannot connect to {host}: {}", WithCauses(&*error)));
                }
            }
        }
        Err(failures.join("; ").into())
    }
}

/// Implements the setters and `Debug` for a connection type that has a `dialer` field.
#[doc(hidden)]
#[macro_export]
macro_rules! __dialer_settings {
    ($connection:ident) => {
        impl $connection {
            /// Replaces any credentials in the URL.
            #[must_use]
            pub fn credentials(
                mut self,
                user: impl Into<String>,
                password: impl Into<String>,
            ) -> Self {
                self.dialer.url.credentials = Some($crate::backend::net::Credentials {
                    user: user.into(),
                    password: password.into(),
                });
                self.dialer.credentials_from = None;
                self
            }

            /// For a password or token that rotates: `callback` gives the user name and the
            /// password when a connection needs them. It gets the connection's `timeout`.
            #[must_use]
            pub fn credentials_from<F>(
                mut self,
                callback: impl Fn() -> F + Send + Sync + 'static,
            ) -> Self
            where
                F: Future<Output = Result<(String, String), $crate::BoxError>> + Send + 'static,
            {
                self.dialer.credentials_from =
                    Some($crate::backend::net::CredentialsCallback::new(callback));
                self
            }

            /// The certificates for a URL whose scheme has TLS.
            #[must_use]
            pub fn tls(mut self, tls: $crate::Tls) -> Self {
                self.dialer.tls = Some(tls);
                self
            }

            /// How long to wait to connect to a host, for a send to be confirmed, and for a broker that has
            /// gone silent. The default is 30 seconds.
            #[must_use]
            pub fn timeout(mut self, timeout: std::time::Duration) -> Self {
                self.dialer.timeout = timeout;
                self
            }
        }

        impl std::fmt::Debug for $connection {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_tuple(stringify!($connection)).field(&self.dialer.url.to_string()).finish()
            }
        }
    };
}
