use std::sync::{Arc, OnceLock};
use std::time::Duration;

use lapin::tcp::AsyncTcpStream;
use lapin::uri::{AMQPUri, AMQPUserInfo};
use lapin::{Connection, ConnectionProperties};
use parking_lot::Mutex;

use super::channels::Channels;
use super::notices::Notices;
use super::reply_queue::Opener;
use super::wire;
use crate::backend::broker::Replies;
use crate::backend::net::{Credentials, Dialer, dialer_settings};
use crate::{BoxError, CamelError};

/// The socket's read timeout is this much longer than the heartbeat timeout, so that missed
/// heartbeats are what reports a silent broker.
const GRACE: Duration = Duration::from_secs(3);

/// How to reach a broker. Register it as `"rabbitmq"`, unless the endpoints say `connection=`. Each
/// source makes a connection of its own, and the sinks share one.
pub struct RabbitmqConnection {
    pub(super) dialer: Dialer,
    channels: OnceLock<Arc<Channels>>,
    replies: OnceLock<Arc<Replies<Opener>>>,
}

dialer_settings!(RabbitmqConnection);

impl RabbitmqConnection {
    /// `amqp://host:5672/vhost` or, with TLS, `amqps://host:5671/vhost`. It may hold `user:password@`,
    /// and several hosts with commas between, which are tried in order. The defaults are the user
    /// `guest` and the virtual host `/`. Nothing connects until `start()`.
    ///
    /// # Errors
    /// If the URL is not of that form.
    pub fn new(url: &str) -> Result<Self, CamelError> {
        let dialer = super::url::dialer(url)?;
        if dialer.url.path.len() > 1 {
            return Err(CamelError::configuration(
                "write `%2F` for a `/` in the name of a virtual host",
            ));
        }
        // The client panics on a longer name.
        if dialer.url.path.iter().any(|name| name.len() > u8::MAX.into()) {
            return Err(CamelError::configuration(
                "the name of a virtual host has at most 255 bytes",
            ));
        }
        Ok(Self { dialer, channels: OnceLock::new(), replies: OnceLock::new() })
    }

    pub(super) fn channels(&self) -> Arc<Channels> {
        Arc::clone(self.channels.get_or_init(|| Arc::new(Channels::new(self.dialer.clone()))))
    }

    pub(super) fn replies(&self) -> Arc<Replies<Opener>> {
        Arc::clone(self.replies.get_or_init(|| Arc::new(Replies::new(Opener(self.dialer.clone())))))
    }
}

pub(super) async fn dial(dialer: &Dialer) -> Result<(Connection, Notices), BoxError> {
    let mut uri = AMQPUri::default();
    if let Some(Credentials { user, password }) = dialer.credentials().await? {
        uri.authority.userinfo = AMQPUserInfo { username: user, password };
    }
    uri.vhost = dialer.url.path.first().map_or("/", String::as_str).to_owned();
    // Two missed heartbeats end the connection.
    uri.query.heartbeat =
        u16::try_from(dialer.timeout.as_secs() / 2).ok().map(|seconds| seconds.max(1));
    let uri = &uri;
    let open = |_, socket| async move {
        let notices = Notices::default();
        let unused = Mutex::new(Some(wire::wrap(socket, dialer.timeout + GRACE, notices.clone())));
        let connect = move |_, _| {
            let wire = unused
                .lock()
                .take()
                .ok_or_else(|| std::io::Error::other("the connection was lost").into());
            std::future::ready(wire.map(AsyncTcpStream::Plain))
        };
        let properties = ConnectionProperties::default();
        let connection =
            Connection::connector(uri.clone(), wire::runtime(), connect, properties).await?;
        Ok((connection, notices))
    };
    dialer.dial(open).await
}
