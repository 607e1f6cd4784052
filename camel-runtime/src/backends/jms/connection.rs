use std::sync::{Arc, OnceLock};

use fe2o3_amqp::connection::{self, ConnectionHandle, OpenError};
use fe2o3_amqp::sasl_profile::SaslProfile;
use fe2o3_amqp::session::SessionHandle;
use fe2o3_amqp::types::definitions::{AmqpError, Error};
use fe2o3_amqp::{Connection, Session};

use super::errors;
use super::offer::Offer;
use super::reply_queue::Opener;
use super::sender::Senders;
use super::wire::{Notes, Wire};
use crate::backend::broker::Replies;
use crate::backend::net::{Credentials, Dialer, Host, Socket, dialer_settings};
use crate::{BoxError, CamelError, LeaseOwner};

/// How to reach a broker. Register it with
/// [`register_connection`](crate::CamelContext::register_connection), as `"jms"` unless the
/// endpoints say `connection=`. Each source makes a connection of its own, and the sinks share one.
pub struct JmsConnection {
    dialer: Dialer,
    senders: OnceLock<Arc<Senders>>,
    replies: OnceLock<Arc<Replies<Opener>>>,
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
        Ok(Self { dialer, senders: OnceLock::new(), replies: OnceLock::new() })
    }

    pub(super) fn dialer(&self) -> Dialer {
        self.dialer.clone()
    }

    pub(super) fn senders(&self) -> Arc<Senders> {
        Arc::clone(self.senders.get_or_init(|| Arc::new(Senders::new(self.dialer()))))
    }

    pub(super) fn replies(&self) -> Arc<Replies<Opener>> {
        Arc::clone(self.replies.get_or_init(|| Arc::new(Replies::new(Opener(self.dialer())))))
    }
}

/// What a connection is for.
#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    Sink,
    Source,
    /// The source of this durable subscription, on a broker that files a subscription under the id
    /// of its client.
    SoleSubscriber(&'a str),
}

/// An open connection, with one session.
pub(super) struct Connected {
    /// This field must be dropped before any receiver: dropping a receiver on an open connection
    /// deletes its durable subscription.
    pub(super) connection: ConnectionHandle<()>,
    pub(super) session: SessionHandle<()>,
    pub(super) host: Host,
    pub(super) offer: Offer,
    pub(super) notes: Notes,
}

pub(super) async fn dial(dialer: &Dialer, role: Role<'_>) -> Result<Connected, BoxError> {
    let sign_in = &match dialer.credentials().await? {
        Some(Credentials { user, password }) => SaslProfile::Plain { username: user, password },
        None => SaslProfile::Anonymous,
    };
    let open = |host: Host, socket: Box<dyn Socket>| async move {
        let notes = Notes::new(!matches!(role, Role::Sink));
        let id = match role {
            // Brokers store this id, so it never changes.
            Role::SoleSubscriber(durable) => format!("camel-durable-{durable}"),
            Role::Sink | Role::Source => format!("camel-{}", LeaseOwner::unique()),
        };
        let builder = Connection::builder()
            .container_id(id)
            .hostname(host.name.as_str())
            .sasl_profile(sign_in.clone())
            .idle_time_out(u32::try_from(dialer.timeout.as_millis()).unwrap_or(u32::MAX));
        let opened = builder.open_with_stream(Wire::new(socket, notes.clone())).await;
        let mut connection = opened.map_err(|error| match error {
            OpenError::SaslError { .. } => "the broker refused the user name or password".into(),
            OpenError::RemoteClosedWithError(error) => refusal(&error, role),
            other => BoxError::from(other),
        })?;
        let session = match Session::begin(&mut connection).await {
            Ok(session) => session,
            // A broker refuses a connection by opening it and closing it at once.
            Err(error) => match connection.close().await {
                Err(connection::Error::RemoteClosedWithError(error)) => {
                    return Err(refusal(&error, role));
                }
                _ => return Err(error.into()),
            },
        };
        let offer = notes.take_offer().ok_or("the broker did not open the connection")?;
        Ok(Connected { connection, session, host, offer, notes })
    };
    dialer.dial(open).await
}

fn refusal(error: &Error, role: Role<'_>) -> BoxError {
    let reason = errors::reason(error);
    match role {
        Role::SoleSubscriber(durable) if error.condition == AmqpError::InvalidField.into() => {
            format!("the `durable` subscription `{durable}` has a reader, and this broker allows only one: {reason}")
        }
        _ => format!("the broker refused: {reason}"),
    }
    .into()
}
