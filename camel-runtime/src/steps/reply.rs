use super::reply_status::ReplyStatus;
use super::{Step, StepResult};
use crate::expression::Expression;
use crate::expression::pattern::Pattern;
use crate::{Exchange, Message, Reply, Setup, Text};

/// Chooses what the source answers if the exchange succeeds. The route goes on. With a status it is
/// for `http:` alone, and with none also for `jms:` and `rabbitmq:`.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "a",
/// .set_header("Location", "/orders/7")
/// .reply(201, "created ${body}", headers = ["Location"])
/// # }
/// ```
pub fn reply<E: Expression>(status: ReplyStatus, body: E) -> ReplyStep<E> {
    ReplyStep { status, body, content_type: None, headers: Vec::new() }
}

pub struct ReplyStep<E> {
    status: ReplyStatus,
    body: E,
    content_type: Option<Text>,
    headers: Vec<Pattern>,
}

impl<E> ReplyStep<E> {
    #[must_use]
    pub fn argument(self, status: usize) -> Self {
        Self { status: ReplyStatus::fixed(status), ..self }
    }

    /// By default it follows the kind of the body.
    #[must_use]
    pub fn content_type(self, content_type: Text) -> Self {
        Self { content_type: Some(content_type), ..self }
    }

    /// The headers of the message that go in the answer. By default none do.
    #[must_use]
    pub fn headers(self, headers: Vec<Pattern>) -> Self {
        Self { headers, ..self }
    }
}

impl<E: Expression> Step for ReplyStep<E> {
    const NEVER_WAITS: bool = true;

    fn prepare(&mut self, setup: &mut Setup) {
        self.status.prepare(setup);
        self.body.prepare(setup);
        for pattern in &mut self.headers {
            pattern.prepare(setup);
        }
    }

    fn run_now(&self, exchange: &mut Exchange) -> StepResult {
        let mut message = Message::new(self.body.body(exchange)?);
        if !self.headers.is_empty() {
            message.headers.overlay(&exchange.input.headers, |name| {
                self.headers.iter().any(|pattern| pattern.matches(name))
            });
        }
        if let Some(content_type) = &self.content_type {
            message.headers.insert("content-type", content_type.clone());
        }
        exchange.set_reply(Reply { status: self.status.of(exchange)?, message });
        Ok(())
    }
}

/// Wraps a `reply` that is written with no status, which a broker sends too.
pub fn without_status<S: Step>(reply: S) -> WithoutStatus<S> {
    WithoutStatus(reply)
}

pub struct WithoutStatus<S>(S);

impl<S: Step> Step for WithoutStatus<S> {
    const NEVER_WAITS: bool = true;

    fn prepare(&mut self, setup: &mut Setup) {
        setup.info.has_broker_reply = true;
        self.0.prepare(setup);
    }

    fn run_now(&self, exchange: &mut Exchange) -> StepResult {
        self.0.run_now(exchange)?;
        exchange.offer_reply_to_broker();
        Ok(())
    }
}
