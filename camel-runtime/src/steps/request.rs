use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};

use super::to::{To, to};
use crate::backend::ReplyHeaders;
use crate::engine::task::BoxFuture;
use crate::engine::window::Overlap;
use crate::{BoxError, CamelError, Exchange, Headers, LeaseOwner, Message, MockEndpoint};
use crate::{Setup, Sink};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_TIMEOUT: Duration = Duration::from_hours(24);

/// Sends the message to a broker as a request, and waits for the reply. The reply's body becomes the
/// body, and its headers are added.
///
/// ```
/// # #[cfg(feature = "jms")]
/// # let _ = camel_runtime::route! { from("direct:in")
/// .request("jms:queue:quotes", timeout = "5s")
/// # };
/// ```
pub fn request<S: TakesRequests>(endpoint: S) -> To<Request<S>> {
    to(Request { endpoint, timeout: DEFAULT_TIMEOUT })
}

impl<S> To<Request<S>> {
    /// How long to wait for the reply, after which the request expires. The default is 30 seconds.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.sink_mut().timeout = timeout;
        self
    }
}

/// A sink whose broker can bring a reply back. The step `request` sends through the sink as usual,
/// with the headers that make the message a request.
pub trait TakesRequests: Sink {
    /// The protocol's names for those headers.
    const HEADERS: &'static ReplyHeaders;

    /// Checks the sink's options against the time for which a request waits. A stub does this too.
    ///
    /// # Errors
    /// An error becomes one of the faults that `start()` reports.
    fn check_timeout(&self, _timeout: Duration, _setup: &Setup) -> Result<(), BoxError> {
        Ok(())
    }

    /// Follows `prepare`, for a sink that is sent requests.
    ///
    /// # Errors
    /// An error becomes one of the faults that `start()` reports.
    fn prepare_requests(&mut self, setup: &mut Setup) -> Result<(), BoxError>;

    /// Begins to wait for the reply with this correlation id, before its request is sent.
    fn expect_reply(
        &self,
        id: &str,
    ) -> impl Future<Output = Result<ExpectedReply, CamelError>> + Send;
}

/// The wait for one reply. Dropping it ends the wait, and leaves nothing behind.
pub struct ExpectedReply {
    /// Where the reply is to be sent.
    pub address: String,
    /// Ends when the reply has come, or can no longer come.
    pub reply: BoxFuture<'static, Result<Message, CamelError>>,
}

/// A sink that sends to `endpoint` and then waits for the reply.
pub struct Request<S> {
    endpoint: S,
    timeout: Duration,
}

/// An exchange whose message has the headers of a request. Dropping this gives the message its own
/// headers back, also if the step is cancelled.
struct Marked<'a> {
    exchange: &'a mut Exchange,
    own_headers: Headers,
}

impl Drop for Marked<'_> {
    fn drop(&mut self) {
        self.exchange.input.headers = std::mem::take(&mut self.own_headers);
    }
}

/// JMS clients pass an id on unchanged only if it has this prefix.
fn new_id() -> String {
    format!("ID:{}", LeaseOwner::unique())
}

impl<S: TakesRequests> Request<S> {
    fn check_timeout(&self, setup: &Setup) -> Result<(), BoxError> {
        if (Duration::from_millis(1)..=MAX_TIMEOUT).contains(&self.timeout) {
            return self.endpoint.check_timeout(self.timeout, setup);
        }
        Err("the `timeout` must be from a millisecond to 24 hours".into())
    }

    fn mark<'a>(&self, exchange: &'a mut Exchange, id: &str, address: &str) -> Marked<'a> {
        let own_headers = exchange.input.headers.clone();
        S::HEADERS.mark_request(&mut exchange.input.headers, id, address, self.timeout);
        Marked { exchange, own_headers }
    }

    async fn send_request(&self, exchange: &mut Exchange) -> Result<ExpectedReply, BoxError> {
        let id = new_id();
        let expected = self.endpoint.expect_reply(&id).await?;
        let marked = self.mark(exchange, &id, &expected.address);
        self.endpoint.send(marked.exchange).await?;
        Ok(expected)
    }

    /// It is a failed attempt and no outage, since a responder that makes a dead letter of this one
    /// request is silent too. As an outage, such a request would be sent again for ever.
    fn unanswered(&self) -> CamelError {
        let reason = format!("`{}` gave no reply within {:?}", self.uri(), self.timeout);
        CamelError::TimedOut(reason.into())
    }
}

impl<S: TakesRequests> Sink for Request<S> {
    const OVERLAP: Overlap = Overlap::Unordered;

    fn uri(&self) -> String {
        self.endpoint.uri()
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        self.check_timeout(setup)?;
        self.endpoint.prepare(setup)?;
        self.endpoint.prepare_requests(setup)
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let deadline = Instant::now() + self.timeout;
        let sent = timeout_at(deadline, Box::pin(self.send_request(exchange))).await;
        let expected = sent.map_err(|_| {
            let cause = format!("the broker did not take the request within {:?}", self.timeout);
            CamelError::unavailable(&self.uri(), cause)
        })??;
        let reply = timeout_at(deadline, expected.reply).await.map_err(|_| self.unanswered())??;
        S::HEADERS.take_reply(reply, &mut exchange.input);
        Ok(())
    }

    fn prepare_stub(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        self.check_timeout(setup)?;
        self.endpoint.prepare_stub(setup)
    }

    async fn send_to_stub(
        &self,
        exchange: &mut Exchange,
        stub: &MockEndpoint,
    ) -> Result<(), BoxError> {
        let is_answered = stub.has_reply();
        let request = exchange.input.body.clone();
        let id = new_id();
        let address = [S::HEADERS.temporary_prefix, &id].concat();
        let mut replies = stub.replies_to(&address);
        let marked = self.mark(exchange, &id, &address);
        let sent = self.endpoint.send_to_stub(marked.exchange, stub).await;
        // If the test has given a function, that has made the reply in place of the request.
        let mut reply = std::mem::replace(&mut marked.exchange.input, Message::new(request));
        drop(marked);
        sent?;
        if !is_answered {
            let from_route = async {
                match async { replies.as_mut()?.recv().await }.await {
                    Some(reply) => reply,
                    None => std::future::pending().await,
                }
            };
            reply = timeout(self.timeout, from_route).await.map_err(|_| self.unanswered())??;
        }
        S::HEADERS.take_reply(reply, &mut exchange.input);
        Ok(())
    }
}
