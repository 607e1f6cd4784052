use std::sync::{Arc, OnceLock};

use fe2o3_amqp::connection::{ConnectionHandle, OpenError};
use fe2o3_amqp::sasl_profile::SaslProfile;
use fe2o3_amqp::session::SessionHandle;
use fe2o3_amqp::{Connection, Session};

use super::sender::Senders;
use super::wire::{Deliveries, Wire};
use crate::backend::net::{Credentials, Dialer, Host, Socket, dialer_settings};
use crate::{BoxError, CamelError, LeaseOwner};

/// How to reach a broker. Register it with
/// [`register_connection`](crate::CamelContext::register_connection), as `"jms"` unless the
/// endpoints say `connection=`. Each source makes a connection of its own, and the sinks share one.
pub struct JmsConnection {
    dialer: Dialer,
    senders: OnceLock<Arc<Senders>>,
}

dialer_settings!(JmsConnection);

impl JmsConnection {
    /// `amqp://host:5672` or, with TLS, `amqps://host:5671`. It may hold `user:password@`, and
    /// several hosts with commas between, which are tried in order. Nothing connects until
    /// `start()`.
    ///
    /// # Errors
    /// If the URL is not of that form.
    pub fn new(url: &str) -> Result<Self, CamelError> {
        let dialer = Dialer::new(url, [("amqp", 5672), ("amqps", 5671)])?;
        if !dialer.url.path.is_empty() {
            return Err(CamelError::configuration("the URL of a JMS broker has no path"));
        }
        Ok(Self { dialer, senders: OnceLock::new() })
    }

    pub(super) fn dialer(&self) -> Dialer {
        self.dialer.clone()
    }

    pub(super) fn senders(&self) -> Arc<Senders> {
        Arc::clone(self.senders.get_or_init(|| Arc::new(Senders::new(self.dialer()))))
    }
}

pub(super) async fn dial(
    dialer: &Dialer,
    deliveries: Option<&Deliveries>,
) -> Result<(ConnectionHandle<()>, SessionHandle<()>), BoxError> {
    let sign_in = &match dialer.credentials().await? {
        Some(Credentials { user, password }) => SaslProfile::Plain { username: user, password },
        None => SaslProfile::Anonymous,
    };
    let open = |host: Host, socket: Box<dyn Socket>| async move {
        let socket: Box<dyn Socket> = match deliveries {
            Some(deliveries) => Box::new(Wire::new(socket, deliveries.clone())),
            None => socket,
        };
        let builder = Connection::builder()
            .container_id(format!("camel-{}", LeaseOwner::unique()))
            .hostname(host.name.as_str())
            .sasl_profile(sign_in.clone())
            .idle_time_out(u32::try_from(dialer.timeout.as_millis()).unwrap_or(u32::MAX));
        let mut connection =
            builder.open_with_stream(socket).await.map_err(|error| match error {
                OpenError::SaslError { .. } => {
                    "the broker refused the user name or password".into()
                }
                other => BoxError::from(other),
            })?;
        let session = Session::begin(&mut connection).await?;
        Ok((connection, session))
    };
    dialer.dial(open).await
}
