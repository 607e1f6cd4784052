//! The production routes with every endpoint stubbed, so these need no server. The last test is the
//! whole service on `PostgreSQL`.

use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{DatabaseStub, HttpAnswer, Stub, StubQueue};
use serde_json::{Value as Json, json};
use tokio::time::Instant;

use crate::routes;

struct Stubbed {
    _context: CamelContext,
    database: DatabaseStub,
    statements: Stub,
    jobs: Stub,
    partner: Stub,
    status_page: Stub,
    results: Stub,
    dead_letters: Stub,
    outboxes: [StubQueue; 3],
}

impl Stubbed {
    async fn start() -> Self {
        let context = CamelContext::new();
        context.set_property("partner", "https://partner.example/v1");
        context.set_property("workers", 1);
        for route in routes::all() {
            context.add_route(route).unwrap();
        }
        let stub = |uri| context.stub(uri).unwrap();
        stub("http:/jobs/{id}");
        let outboxes = ["outbox:accepted", "outbox:started", "outbox:results"].map(|uri| {
            let queue = StubQueue::new();
            stub(uri).connect(&queue);
            queue
        });
        let stubbed = Self {
            database: context.stub_database("postgres").unwrap(),
            statements: stub("sql:postgres"),
            jobs: stub("http:/jobs"),
            partner: stub("{{partner}}/jobs"),
            status_page: stub("${body.job.url}"),
            results: stub("log:results"),
            dead_letters: stub("outbox:dead"),
            outboxes,
            _context: context.clone(),
        };
        stubbed.statements.reply_with(return_the_started_job);
        stubbed.partner.answer_with([started_at("/v1/jobs/7")]);
        stubbed.status_page.answer_with([done()]);
        context.start().await.unwrap();
        stubbed
    }

    async fn post(&self, id: &str) -> u16 {
        let request = Message::new(json!({ "id": id, "text": "two pallets" }).to_string());
        self.jobs.request("POST", "/jobs", request).await.unwrap().status
    }

    /// Waits until every job has ended, and returns what was published.
    async fn published(&self) -> Vec<Json> {
        for outbox in &self.outboxes {
            outbox.assert_is_drained(Duration::from_mins(5)).await;
        }
        self.results.received_as().unwrap()
    }
}

/// Answers the one statement with `RETURNING`, whose parameters are the URL and the id.
fn return_the_started_job(call: &mut Exchange) -> Result<(), BoxError> {
    if call.input.headers.parse::<String>("CamelSqlQuery")?.contains("RETURNING") {
        let (url, id): (String, String) = serde_json::from_str(&call.input.body.to_text()?)?;
        call.input.body = json!([{ "id": id, "url": url }]).to_string().into();
    }
    Ok(())
}

fn started_at(url: &str) -> HttpAnswer {
    HttpAnswer::new(202).with_header("Location", url)
}

fn running() -> HttpAnswer {
    HttpAnswer::new(200).with_body(r#"{"state": "running", "ask_again_in_ms": 5000}"#)
}

fn done() -> HttpAnswer {
    HttpAnswer::new(200).with_body(r#"{"state": "done", "result": "2 words"}"#)
}

fn result_of(id: &str) -> Json {
    json!({ "id": id, "state": "done", "result": "2 words" })
}

#[tokio::test(start_paused = true)]
async fn a_job_is_polled_at_the_url_that_the_partner_names_until_it_ends() {
    let service = Stubbed::start().await;
    service.status_page.answer_with([running(), running(), done()]);
    assert_eq!(service.post("a1").await, 202);
    assert_eq!(service.published().await, [result_of("a1")]);

    let polls = service.status_page.targets();
    assert_eq!(polls.len(), 3);
    assert_eq!(polls[2].method.as_deref(), Some("GET"));
    assert_eq!(polls[2].url.as_deref(), Some("https://partner.example/v1/jobs/7"));
    assert_eq!(
        service.statements.received_as::<Json>().unwrap(),
        [
            json!(["a1", "two pallets"]),
            json!(["/v1/jobs/7", "a1"]),
            json!(["done", "2 words", "a1"])
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn ten_jobs_wait_side_by_side_on_one_thread() {
    let service = Stubbed::start().await;
    service.status_page.answer_with((0..10).map(|_| running()).chain([done()]));
    let began = Instant::now();
    for number in 0..10 {
        assert_eq!(service.post(&format!("job-{number}")).await, 202);
    }
    assert_eq!(service.published().await.len(), 10);
    assert_eq!(began.elapsed().as_secs(), 5, "each job waits for five seconds");
}

#[tokio::test(start_paused = true)]
async fn a_job_that_is_posted_twice_runs_once() {
    let service = Stubbed::start().await;
    assert_eq!([service.post("a1").await, service.post("a1").await], [202, 202]);
    assert_eq!(service.published().await, [result_of("a1")]);
    assert_eq!(service.partner.received().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_job_that_cannot_be_recorded_is_refused_and_not_started() {
    let service = Stubbed::start().await;
    service.database.fail_next_commits(1, "the server is away");
    assert_eq!([service.post("a1").await, service.post("../a1").await], [503, 400]);
    assert!(service.published().await.is_empty());
    assert!(service.partner.received().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_job_outlasts_an_outage_of_the_partner() {
    let service = Stubbed::start().await;
    let outage = (0..10).map(|_| HttpAnswer::new(503));
    service.partner.answer_with(outage.chain([started_at("/v1/jobs/7")]));
    service.post("a1").await;
    assert_eq!(service.published().await, [result_of("a1")]);
    assert!(service.dead_letters.received().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_url_that_is_not_the_partners_makes_a_dead_letter_and_is_not_called() {
    let service = Stubbed::start().await;
    service.partner.answer_with([started_at("https://partner.example/admin")]);
    service.post("a1").await;
    assert!(service.published().await.is_empty());
    assert!(service.status_page.received().is_empty());
    service.dead_letters.expected_header_received("CamelFailureRouteId", "poll");
    service.dead_letters.assert_is_satisfied().await;
}

#[cfg(feature = "servers")]
#[tokio::test]
async fn the_service_works_on_postgres_with_the_pretended_partner() {
    use support::servers::{Postgres, free_port, request};

    let database = support::or_skip!(Postgres::database().await);
    let port = free_port();
    let server = HttpServer::bind(format!("127.0.0.1:{port}"));
    let context = crate::service(&database, server).await.unwrap();
    context.set_property("partner", format!("http://127.0.0.1:{port}/partner"));
    for route in crate::partner::routes() {
        context.add_route(route).unwrap();
    }
    let results = context.watch("log:results").unwrap();
    context.start().await.unwrap();

    for (id, text) in [("a1", "it's two'); DROP TABLE jobs"), ("a1", "again"), ("a2", "")] {
        let job = json!({ "id": id, "text": text }).to_string();
        let answer = request(port, "POST /jobs", &[], job.as_bytes()).await.unwrap();
        assert_eq!(
            (answer.status, answer.header("location")),
            (202, Some(&*format!("/jobs/{id}")))
        );
    }
    results.expected_message_count(2);
    results.set_timeout(Duration::from_mins(1));
    results.assert_is_satisfied().await;

    let ended = [("a1", "done", "5 words"), ("a2", "failed", "there are no words")];
    for (id, state, result) in ended {
        let expected = json!({ "id": id, "state": state, "result": result });
        let shown = request(port, &format!("GET /jobs/{id}"), &[], b"").await.unwrap();
        assert_eq!(serde_json::from_str::<Json>(&shown.body).unwrap(), expected);
        assert!(results.received_as::<Json>().unwrap().contains(&expected));
    }
    assert_eq!(request(port, "GET /jobs/a3", &[], b"").await.unwrap().status, 404);
    context.stop().await.unwrap();
}
