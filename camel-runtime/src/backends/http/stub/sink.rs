//! The server behind a stubbed sink.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ::http::{Method, StatusCode};
use bytes::Bytes;
use reqwest::{Request, Response};

use super::super::call::{Caller, Transport};
use super::super::response::STATUS;
use super::{HttpAnswer, on_the_wire};
use crate::{BoxError, CamelError, Exchange, Headers, HttpError, MockEndpoint, Target};

/// Carries an answer out of a stub's reply function, which can return nothing but an error. So a test
/// sees it only from a stub that is not prepared to take it.
#[derive(Debug)]
struct Scripted(Option<HttpAnswer>);

impl fmt::Display for Scripted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "`answer_with` needs at least one answer, and the stub of an HTTP sink whose placeholders are set",
        )
    }
}

impl std::error::Error for Scripted {}

/// A reply function that gives the answers in turn, and then the last one again.
pub(crate) fn script(answers: Vec<HttpAnswer>) -> impl Fn(&mut Exchange) -> Result<(), BoxError> {
    let given = AtomicUsize::new(0);
    move |_| {
        let answer = answers.get(given.fetch_add(1, Relaxed)).or(answers.last());
        Err(Scripted(answer.cloned()).into())
    }
}

pub(in super::super) struct StubbedServer<'a> {
    caller: &'a Caller,
    exchange: &'a mut Exchange,
    stub: &'a MockEndpoint,
    /// Whether the message is already the response: as the test's reply function has left it or, with
    /// none, as it was sent.
    has_replied: bool,
}

/// What the sink's `send` does, with `stub` as its server.
pub(in super::super) async fn call(
    caller: &Caller,
    exchange: &mut Exchange,
    stub: &MockEndpoint,
) -> Result<(), CamelError> {
    let request = caller.plan.request(exchange).await?;
    let method = request.method().clone();
    let mut server = StubbedServer { caller, exchange, stub, has_replied: false };
    let followed = caller.follow(&mut Transport::Stub(&mut server), request).await;
    if server.has_replied {
        return Ok(());
    }
    caller.responses.take(followed, &method, || caller.uri.clone(), &mut exchange.input).await
}

impl StubbedServer<'_> {
    pub(in super::super) async fn execute(
        &mut self,
        request: Request,
    ) -> Result<Response, CamelError> {
        let Caller { uri, responses, .. } = self.caller;
        let sent = self.exchange.input.clone();
        // The status of an earlier call must not be taken for one that the reply function has set.
        self.exchange.input.headers.remove(STATUS);
        responses.clear_location(&mut self.exchange.input.headers);
        let given = self.exchange.input.headers.clone();
        let recorded = Some(sent.headers.clone());
        let replied = self.stub.receive_with(self.exchange, target_of(&request), recorded).await;
        let Err(error) = replied.and_then(|()| self.take_reply(&given)) else {
            return Ok(::http::Response::new(Bytes::new()).into());
        };
        // A request that fails leaves the message as it was.
        self.exchange.input = sent;
        // With these statuses the sink may go on, to a fresh token or to another URL.
        let goes_on =
            |status| responses.statuses.accepts(status) || matches!(status, 300..=399 | 401);
        let answer = match (error.downcast_ref::<Scripted>(), error.downcast_ref::<HttpError>()) {
            (Some(Scripted(Some(answer))), _) => answer.clone(),
            (_, Some(error)) if goes_on(error.status) => HttpAnswer {
                status: error.status,
                headers: error.headers.clone(),
                body: error.body.clone(),
            },
            (_, Some(error)) => return Err(responses.statuses.error(uri, error.clone())),
            _ => return Err(CamelError::from_endpoint(uri, error)),
        };
        response_of(&answer, request.method()).await
    }

    /// Takes the message for the response, unless the reply function has given it a status that fails.
    /// The answer then has the headers that the function has added to those it was `given`.
    fn take_reply(&mut self, given: &Headers) -> Result<(), BoxError> {
        let reply = &mut self.exchange.input;
        let status = reply.headers.parse(STATUS).unwrap_or(200);
        if !self.caller.responses.statuses.accepts(status) {
            let mut headers = reply.headers.clone();
            headers.retain(|name, value| given.get_all(name).all(|earlier| earlier != value));
            let answer = HttpAnswer { status, headers, body: reply.body.clone() };
            return Err(Scripted(Some(answer)).into());
        }
        reply.headers.insert(STATUS, i32::from(status));
        self.has_replied = true;
        Ok(())
    }
}

fn target_of(request: &Request) -> Target {
    let mut url = request.url().clone();
    url.set_fragment(None);
    let mut target = Target::request(request.method().as_str(), url);
    for name in request.headers().keys() {
        let values = request.headers().get_all(name).iter();
        let values: Vec<_> =
            values.map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        target.headers.insert(name.to_string(), values.join(", "));
    }
    target
}

async fn response_of(answer: &HttpAnswer, method: &Method) -> Result<Response, CamelError> {
    let status = StatusCode::from_u16(answer.status).ok().filter(|it| !it.is_informational());
    let status = status
        .ok_or_else(|| CamelError::configuration("the status of an answer is from 200 to 999"))?;
    let (headers, body) = on_the_wire(&answer.headers, &answer.body).await?;
    let has_body = method != Method::HEAD && !matches!(answer.status, 204 | 304);
    let mut response = ::http::Response::new(if has_body { body } else { Bytes::new() });
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    Ok(response.into())
}
