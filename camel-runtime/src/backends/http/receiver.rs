//! One request: reading it within limits, and seeing it through the route.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use ::http::request::Parts;
use ::http::{Method, StatusCode};
use bytes::{Buf, BufMut};
use http_body_util::BodyExt;
use percent_encoding::percent_decode_str;
use tokio::sync::SetOnce;
use tokio::time::timeout;

use super::answer::{self, Answer, problem, try_later};
use super::content::{Reading, body_of};
use super::headers::{self, QUERY_PREFIX};
use super::idempotency::Idempotency;
use crate::backend::{BoxFuture, spawn_cleanup};
use crate::{CamelError, Intake, Message, Text};

/// The limit on the total size of one source's bodies in memory, unless four times `max_body` is
/// more.
const MAX_BYTES: usize = 256 << 20;
/// A body up to this size is exempt from [`MAX_BYTES`], so slow senders of large bodies cannot
/// block small requests.
const SMALL_BODY: usize = 64 << 10;
const MAX_QUERY_PARAMETERS: usize = 100;

pub(super) struct Config {
    pub(super) reading: Reading,
    pub(super) read_timeout: Duration,
    pub(super) max_pending: usize,
    pub(super) max_wait: Duration,
    pub(super) secret_headers: Vec<String>,
}

pub(super) struct Receiver {
    pub(super) path: String,
    /// `None` takes any method.
    pub(super) method: Option<Method>,
    pub(super) intake: SetOnce<Intake>,
    config: Config,
    idempotency: Option<Idempotency>,
    /// How many requests have been read in full and not yet answered. One that is still arriving
    /// counts only towards `bytes`.
    pending: AtomicUsize,
    bytes: AtomicUsize,
}

/// One request's part of its source's `pending` and `bytes` counts. Dropping it subtracts that
/// part.
struct Share {
    receiver: Arc<Receiver>,
    bytes: usize,
    is_pending: bool,
}

struct Request {
    message: Message,
    /// The body as it came, if it has been unpacked.
    packed: Option<Vec<u8>>,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.receiver.bytes.fetch_sub(self.bytes, Relaxed);
        self.receiver.pending.fetch_sub(self.is_pending.into(), Relaxed);
    }
}

impl Receiver {
    pub(super) fn new(
        path: String,
        method: Option<Method>,
        config: Config,
        idempotency: Option<Idempotency>,
    ) -> Self {
        Self {
            path,
            method,
            intake: SetOnce::new(),
            config,
            idempotency,
            pending: 0.into(),
            bytes: 0.into(),
        }
    }

    pub(super) async fn receive(
        self: Arc<Self>,
        head: Parts,
        parameters: Vec<(Text, Text)>,
        body: impl http_body::Body,
    ) -> Answer {
        let Config { read_timeout, max_pending, .. } = self.config;
        if self.pending.load(Relaxed) >= max_pending {
            return try_later();
        }
        let mut share = Share { receiver: self, bytes: 0, is_pending: false };
        let read = timeout(read_timeout, share.read(body)).await;
        let read = read.unwrap_or_else(|_| {
            Err(problem(StatusCode::REQUEST_TIMEOUT, "The body came too slowly.").into())
        });
        let request = match read.and_then(|body| share.request_of(&head, parameters, body)) {
            Ok(request) => request,
            Err(refusal) => return *refusal,
        };
        share.is_pending = true;
        if share.receiver.pending.fetch_add(1, Relaxed) >= max_pending {
            return try_later();
        }
        run_to_completion(Box::pin(async move {
            let share = share;
            share.receiver.run(request).await
        }))
        .await
    }

    async fn run(&self, Request { message, packed }: Request) -> Answer {
        let max_wait = self.config.max_wait;
        // The server listens just before the context starts its sources.
        let Ok(intake) = timeout(max_wait, self.intake.wait()).await else { return try_later() };
        match &self.idempotency {
            None => answer::to(intake.call(message, max_wait).await).await,
            Some(idempotency) => {
                Box::pin(idempotency.answer(message, packed, intake, max_wait)).await
            }
        }
    }
}

impl Share {
    async fn read(&mut self, body: impl http_body::Body) -> Result<Vec<u8>, Box<Answer>> {
        let max_body = self.receiver.config.reading.limit;
        let mut body = pin!(body);
        let mut bytes = Vec::new();
        if body.size_hint().lower() > max_body as u64 {
            return Err(too_large().into());
        }
        loop {
            let Some(frame) = body.frame().await else { return Ok(bytes) };
            let Ok(data) = frame
                .map_err(|_| problem(StatusCode::BAD_REQUEST, "The body is malformed."))?
                .into_data()
            else {
                continue;
            };
            self.count(data.remaining())?;
            bytes.put(data);
        }
    }

    /// Adds to the bytes that this request holds, or refuses it.
    fn count(&mut self, length: usize) -> Result<(), Box<Answer>> {
        let max_body = self.receiver.config.reading.limit;
        self.bytes += length;
        let of_all = self.receiver.bytes.fetch_add(length, Relaxed) + length;
        if self.bytes > max_body {
            return Err(too_large().into());
        }
        if self.bytes > SMALL_BODY && of_all > MAX_BYTES.max(max_body.saturating_mul(4)) {
            return Err(try_later().into());
        }
        Ok(())
    }

    fn request_of(
        &mut self,
        head: &Parts,
        parameters: Vec<(Text, Text)>,
        body: Vec<u8>,
    ) -> Result<Request, Box<Answer>> {
        let reading = self.receiver.config.reading;
        let unpacked = reading.unpack(&head.headers, &body).map_err(|error| match error {
            CamelError::LimitExceeded(_) => too_large(),
            _ => problem(StatusCode::BAD_REQUEST, "The body is not whole gzip."),
        })?;
        let (body, packed) = match unpacked {
            Some(unpacked) => (unpacked, Some(body)),
            None => (body, None),
        };
        self.count(body.len().saturating_sub(self.bytes))?;
        let mut message = message_of(head, parameters, body, &self.receiver.config.secret_headers)?;
        reading.label(&mut message, packed.is_some());
        Ok(Request { message, packed })
    }
}

fn too_large() -> Answer {
    problem(StatusCode::PAYLOAD_TOO_LARGE, "The body is too large.")
}

fn message_of(
    head: &Parts,
    parameters: Vec<(Text, Text)>,
    body: Vec<u8>,
    secrets: &[String],
) -> Result<Message, Box<Answer>> {
    let mut message = Message::new(body_of(body));
    let all = &mut message.headers;
    headers::received(&head.headers, secrets, all);
    for (name, value) in parameters {
        all.remove(&name);
        headers::add(name, value.into(), secrets, all);
    }
    all.append(Text::from_static("CamelHttpMethod"), head.method.as_str());
    // The path and the query are secret, since either may hold a token.
    all.append_secret(Text::from_static("CamelHttpPath"), head.uri.path());
    let Some(query) = head.uri.query() else { return Ok(message) };
    all.append_secret(Text::from_static("CamelHttpQuery"), query);
    let decode = |text: &str| {
        percent_decode_str(&text.replace('+', " ")).decode_utf8().ok().map(String::from)
    };
    for (index, pair) in query.split('&').filter(|pair| !pair.is_empty()).enumerate() {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let decoded = decode(name).zip(decode(value)).filter(|_| index < MAX_QUERY_PARAMETERS);
        let (name, value) = decoded.ok_or_else(|| {
            problem(StatusCode::BAD_REQUEST, "The query is not UTF-8, or has too many parameters.")
        })?;
        all.append_secret(format!("{QUERY_PREFIX}{name}"), value);
    }
    Ok(message)
}

/// Runs `work` to its end. If the sender hangs up, the work goes on in a task of its own, since
/// that sender may never try again.
fn run_to_completion(work: BoxFuture<'static, Answer>) -> impl Future<Output = Answer> {
    struct Unfinished(Option<BoxFuture<'static, Answer>>);
    impl Drop for Unfinished {
        fn drop(&mut self) {
            if let Some(rest) = self.0.take() {
                spawn_cleanup(async { drop(rest.await) });
            }
        }
    }

    let mut unfinished = Unfinished(Some(work));
    poll_fn(move |context| {
        let unfinished = &mut unfinished;
        let Some(mut work) = unfinished.0.take() else { return Poll::Ready(try_later()) };
        let polled = work.as_mut().poll(context);
        unfinished.0 = polled.is_pending().then_some(work);
        polled
    })
}
