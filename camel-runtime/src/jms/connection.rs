use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use fe2o3_amqp::connection::ConnectionHandle;
use fe2o3_amqp::sasl_profile::SaslProfile;
use fe2o3_amqp::session::SessionHandle;
use fe2o3_amqp::{Connection, Session};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::recording::{Deliveries, Recording};
use super::sender::Senders;
use crate::net::{Credentials, Host, ServerUrl, within};
use crate::{BoxError, CamelError, LeaseOwner, Tls};

/// How to reach a broker. Register it with
/// [`register_connection`](crate::CamelContext::register_connection), as `"jms"` unless the
/// endpoints say `connection=`. Each source makes a connection of its own, and the sinks share one.
pub struct JmsConnection {
    dialer: Dialer,
    senders: OnceLock<Arc<Senders>>,
}

#[derive(Clone)]
pub(super) struct Dialer {
    url: ServerUrl,
    tls: Option<Tls>,
    pub(super) timeout: Duration,
}

impl JmsConnection {
    /// `amqp://host:5672` or, with TLS, `amqps://host:5671`. It may hold `user:password@`, and
    /// several hosts with commas between, which are tried in order. Nothing connects until
    /// `start()`.
    ///
    /// # Errors
    /// If the URL is not of that form.
    pub fn new(url: &str) -> Result<Self, CamelError> {
        let url = ServerUrl::parse(url, &[("amqp", 5672), ("amqps", 5671)])
            .map_err(CamelError::configuration)?;
        if !url.path.is_empty() {
            return Err(CamelError::configuration("the URL of a JMS broker has no path"));
        }
        Ok(Self {
            dialer: Dialer { url, tls: None, timeout: Duration::from_secs(30) },
            senders: OnceLock::new(),
        })
    }

    /// Signs in with SASL PLAIN, in place of any credentials in the URL.
    #[must_use]
    pub fn credentials(mut self, user: impl Into<String>, password: impl Into<String>) -> Self {
        self.dialer.url.credentials =
            Some(Credentials { user: user.into(), password: password.into() });
        self
    }

    /// The certificates for `amqps://`.
    #[must_use]
    pub fn tls(mut self, tls: Tls) -> Self {
        self.dialer.tls = Some(tls);
        self
    }

    /// How long to wait to connect, for a send to be confirmed, and for a broker that has gone
    /// silent. The default is 30 seconds.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.dialer.timeout = timeout;
        self
    }

    pub(super) fn dialer(&self) -> Dialer {
        self.dialer.clone()
    }

    pub(super) fn senders(&self) -> Arc<Senders> {
        Arc::clone(self.senders.get_or_init(|| Arc::new(Senders::new(self.dialer()))))
    }
}

impl Dialer {
    pub(super) async fn dial(
        &self,
        deliveries: Option<&Deliveries>,
    ) -> Result<(ConnectionHandle<()>, SessionHandle<()>), BoxError> {
        let tls = Tls::for_url(self.tls.clone(), self.url.scheme == "amqps")?;
        let tls = tls
            .map(|tls| tls.client_config())
            .transpose()?
            .map(|config| TlsConnector::from(Arc::new(config)));
        let mut failures = Vec::new();
        for host in &self.url.hosts {
            match within(self.timeout, Box::pin(self.open(host, tls.as_ref(), deliveries))).await {
                Ok(opened) => return Ok(opened),
                Err(error) => failures.push(format!("cannot connect to {host}: {error}")),
            }
        }
        Err(failures.join("; ").into())
    }

    async fn open(
        &self,
        host: &Host,
        tls: Option<&TlsConnector>,
        deliveries: Option<&Deliveries>,
    ) -> Result<(ConnectionHandle<()>, SessionHandle<()>), BoxError> {
        let socket = TcpStream::connect((host.name.as_str(), host.port)).await?;
        socket.set_nodelay(true)?;
        let sign_in =
            self.url
                .credentials
                .clone()
                .map_or(SaslProfile::Anonymous, |Credentials { user, password }| {
                    SaslProfile::Plain { username: user, password }
                });
        let builder = Connection::builder()
            .container_id(format!("camel-{}", LeaseOwner::unique()))
            .hostname(host.name.as_str())
            .sasl_profile(sign_in)
            .idle_time_out(u32::try_from(self.timeout.as_millis()).unwrap_or(u32::MAX));
        let opened = match tls {
            None => builder.open_with_stream(Recording::new(socket, deliveries)).await,
            Some(tls) => {
                builder
                    .open_with_stream(Recording::new(
                        tls.connect(host.name.clone().try_into()?, socket).await?,
                        deliveries,
                    ))
                    .await
            }
        };
        let mut connection = opened.map_err(|error| match error {
            fe2o3_amqp::connection::OpenError::SaslError { .. } => {
                "the broker refused the user name or password".into()
            }
            other => BoxError::from(other),
        })?;
        let session = Session::begin(&mut connection).await?;
        Ok((connection, session))
    }
}

impl fmt::Debug for JmsConnection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JmsConnection").field(&self.dialer.url.to_string()).finish()
    }
}
