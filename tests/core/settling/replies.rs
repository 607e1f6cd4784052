//! When the reply to a broker's request is sent, and what becomes of the request if it cannot be.

use std::pin::Pin;
use std::sync::Arc;

use camel_runtime::__private::ReplyTo;
use camel_runtime::prelude::*;
use camel_runtime::{AckMode, Acknowledgement, HandBack, Intake, Source, async_trait};
use parking_lot::Mutex;
use support::{Flaky, bodies, text, with_id};
use tokio::sync::{mpsc, watch};

/// A queue of requests that notes each reply and settlement, and can refuse the next reply.
#[derive(Clone)]
struct Requests {
    intake: watch::Sender<Option<Intake>>,
    refusal: Arc<Mutex<Option<CamelError>>>,
}

#[derive(Clone)]
struct Request {
    events: mpsc::UnboundedSender<String>,
    refusal: Arc<Mutex<Option<CamelError>>>,
}

impl Requests {
    async fn behind(route: impl FnOnce(Self) -> Route) -> (Self, CamelContext) {
        let requests = Self { intake: watch::Sender::new(None), refusal: Arc::default() };
        let context = CamelContext::new();
        context.add_route(route(requests.clone())).unwrap();
        context.start().await.unwrap();
        (requests, context)
    }

    fn refuse_next_reply(&self, error: CamelError) {
        *self.refusal.lock() = Some(error);
    }

    /// What the broker hears of this request, in order.
    async fn ask(&self, message: Message) -> Vec<String> {
        let intake = self.intake.subscribe().wait_for(Option::is_some).await.unwrap().clone();
        let (events, mut heard) = mpsc::unbounded_channel();
        let request = Request { events, refusal: Arc::clone(&self.refusal) };
        intake.unwrap().deliver(message, request).await.unwrap();
        let mut all = Vec::new();
        while heard.recv_many(&mut all, 10).await > 0 {}
        all
    }
}

impl Source for Requests {
    fn uri(&self) -> String {
        "requests".into()
    }

    fn ack_mode(&self) -> Option<AckMode> {
        Some(AckMode::Manual)
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        self.intake.send_replace(Some(intake));
        std::future::pending().await
    }
}

#[async_trait]
impl Acknowledgement for Request {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        Ok(self.events.send("acknowledged".into())?)
    }

    async fn hand_back(self: Box<Self>, _: HandBack) -> Result<(), BoxError> {
        Ok(self.events.send("handed back".into())?)
    }

    fn reply_to(&self) -> Option<Arc<dyn ReplyTo>> {
        Some(Arc::new(self.clone()))
    }
}

impl ReplyTo for Request {
    fn send(
        &self,
        reply: Message,
    ) -> Pin<Box<dyn Future<Output = Result<(), CamelError>> + Send + '_>> {
        Box::pin(async move {
            tokio::task::yield_now().await;
            self.refusal.lock().take().map_or(Ok(()), Err)?;
            self.events.send(text(&reply)).unwrap();
            Ok(())
        })
    }
}

fn outage() -> CamelError {
    CamelError::unavailable("requests", "the broker is away")
}

fn too_large() -> CamelError {
    CamelError::InvalidMessage("the reply is too large".into())
}

#[tokio::test]
async fn a_request_whose_reply_met_an_outage_comes_again_and_is_no_duplicate() {
    let (requests, context) = Requests::behind(|source| {
        route! {
            from(source).dead_letter("mock:dead")
                .idempotent_consumer(header("id")) { .reply("booked") }
                .on_duplicate() { .reply("booked before") }
        }
    })
    .await;
    requests.refuse_next_reply(outage());
    assert_eq!(requests.ask(with_id(1, "a")).await, ["handed back"]);
    assert_eq!(requests.ask(with_id(1, "a")).await, ["booked", "acknowledged"]);
    assert_eq!(requests.ask(with_id(1, "a")).await, ["booked before", "acknowledged"]);
    assert_eq!(context.mock("dead").received(), []);
}

#[tokio::test]
async fn a_reply_that_can_never_be_sent_makes_a_dead_letter_of_the_request() {
    let (requests, context) = Requests::behind(|source| {
        route! { from(source).dead_letter("mock:dead").set_body("changed").reply(body()).log("done") }
    })
    .await;
    requests.refuse_next_reply(too_large());
    assert_eq!(requests.ask(Message::new("as sent")).await, ["acknowledged"]);
    let [dead] = context.mock("dead").received().try_into().unwrap();
    assert_eq!(text(&dead), "as sent");
    assert_eq!(dead.headers.get("CamelFailureStep"), Some(&"reply".into()));
}

#[tokio::test]
async fn after_a_failure_only_a_handlers_reply_is_sent() {
    let (requests, context) = Requests::behind(|source| {
        route! {
            from(source)
                .on_exception(CamelError, when = "${body} == 'handled'", handled = true) { .reply("sorry") }
                .on_exception(CamelError, when = "${body} == 'explained'") { .reply("kept for later") }
                .dead_letter("mock:dead")
                .reply("too early")
                .filter("${body} == 'outage'") { .process(|_| Err(outage().into())) }
                .fail("no stock")
        }
    })
    .await;
    let ask = async |body: &str| requests.ask(Message::new(body)).await;
    assert_eq!(ask("outage").await, ["handed back"]);
    assert_eq!(ask("silent").await, ["acknowledged"]);
    assert_eq!(ask("handled").await, ["sorry", "acknowledged"]);
    assert_eq!(ask("explained").await, ["kept for later", "acknowledged"]);
    for body in ["handled", "explained"] {
        requests.refuse_next_reply(outage());
        assert_eq!(ask(body).await, ["handed back"]);
    }
    assert_eq!(bodies(&context.mock("dead")), ["silent", "explained"]);

    requests.refuse_next_reply(too_large());
    assert_eq!(ask("explained").await, ["acknowledged"]);
    let dead = context.mock("dead").received().pop().unwrap();
    assert!(dead.headers.parse::<String>("CamelFailureError").unwrap().contains("no stock"));
}

#[tokio::test]
async fn the_reply_of_an_aggregators_input_waits_for_its_batch() {
    let flaky = Flaky::failing(1);
    let (requests, _context) = Requests::behind(|source| {
        route! {
            from(source).allow(poison_message)
                .aggregate(header("id"), completion_size = 2) { .step(flaky) }
                .reply("stored")
        }
    })
    .await;
    for expected in [&["handed back"][..], &["stored", "acknowledged"]] {
        let both = tokio::join!(requests.ask(with_id(1, "1")), requests.ask(with_id(1, "2")));
        assert_eq!([both.0, both.1], [expected; 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_reply_is_sent_in_a_window_and_after_a_retry_in_order() {
    let (in_window, _context) = Requests::behind(|source| {
        route! { from(source).window(8).dead_letter("mock:dead").reply("re: ${body}") }
    })
    .await;
    assert_eq!(in_window.ask(with_id(1, "a")).await, ["re: a", "acknowledged"]);

    let (in_order, _context) = Requests::behind(|source| {
        route! {
            from(source).threads(2, ordered_by = header("id")).dead_letter("mock:dead").reply("re: ${body}")
        }
    })
    .await;
    in_order.refuse_next_reply(outage());
    assert_eq!(in_order.ask(with_id(1, "a")).await, ["re: a", "acknowledged"]);
}
