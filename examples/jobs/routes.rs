//! A job's stages are joined by outboxes. Each stage changes the table and sends the next message in
//! one transaction, so a crash at any point loses no job and publishes no result twice.

use camel_runtime::prelude::*;
use serde::{Deserialize, Serialize};

/// What a client posts, and what the partner is given.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    /// The client chooses it, so that it can safely post a job again.
    pub id: String,
    pub text: String,
}

/// What the partner answers at a job's URL.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Status {
    Running { ask_again_in_ms: u64 },
    Done { result: String },
    Failed { reason: String },
}

/// A job that the partner has taken.
#[derive(Clone, Serialize, Deserialize)]
struct Started {
    id: String,
    url: String,
}

#[derive(Clone, Serialize)]
struct Polled {
    job: Started,
    status: Status,
}

/// What a client is shown, and what is published.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub id: String,
    pub state: String,
    pub result: Option<String>,
}

impl Polled {
    fn is_running(&self) -> bool {
        matches!(self.status, Status::Running { .. })
    }

    /// The least wait keeps a partner that asks for none from being polled without a pause.
    fn wait_in_ms(&self) -> u64 {
        const LEAST: u64 = 100;
        match self.status {
            Status::Running { ask_again_in_ms } => ask_again_in_ms.max(LEAST),
            Status::Done { .. } | Status::Failed { .. } => 0,
        }
    }

    fn into_job(self) -> Job {
        let (state, result) = match self.status {
            Status::Running { .. } => ("running", None),
            Status::Done { result } => ("done", Some(result)),
            Status::Failed { reason } => ("failed", Some(reason)),
        };
        Job { id: self.job.id, state: state.to_owned(), result }
    }
}

pub fn all() -> [Route; 5] {
    [accept(), start(), poll(), publish(), show()]
}

/// The reply is sent only once the route has succeeded. A job that is posted again gets the same one.
fn accept() -> Route {
    route! {
        from("http:/jobs")
            .route_id("accept")
            .strict()
            .threads(16)
            .body_as(Request)
            .validate("${body.id} regex '[A-Za-z0-9-]{1,64}'", message = "an id is up to 64 letters, digits and `-`")
            .set_header("Location", "/jobs/${body.id}")
            .reply(202, "", headers = ["Location"])
            .idempotent_consumer("${body.id}", repository = "postgres", namespace = "accepted", transactional = true) {
                .sql("INSERT INTO jobs (id, text) VALUES (${body.id}, ${body.text})")
                .to("outbox:accepted?headers=")
            }
    }
}

/// The call to the partner can be repeated after a crash, so it has an `Idempotency-Key`.
fn start() -> Route {
    route! {
        from("outbox:accepted")
            .route_id("start")
            .strict()
            .threads("{{workers:4}}")
            .log_fields(job = "${body.id}")
            .redelivery(max = 3)
            .dead_letter("outbox:dead")
            .body_as(Request)
            .set_property("id", "${body.id}")
            .to_url("{{partner}}/jobs", headers = [], request_headers = [("Idempotency-Key", "${body.id}")])
            .validate("${header.Location} != null", message = "the partner has named no URL for the job")
            .idempotent_consumer(property("id"), repository = "postgres", namespace = "started", transactional = true) {
                .sql(
                    "UPDATE jobs SET state = 'running', url = ${header.Location}
                     WHERE id = ${exchangeProperty.id} RETURNING id, url",
                    into = Started,
                )
                .to("outbox:started?headers=")
            }
    }
}

/// A job holds no thread between two polls. `under` keeps the partner from sending us anywhere else.
fn poll() -> Route {
    route! {
        from("outbox:started?prefetch=1000")
            .route_id("poll")
            .strict()
            .threads("{{workers:4}}")
            .log_fields(job = "${body.id}")
            .redelivery(max = 3)
            .dead_letter("outbox:dead")
            .body_as(Started)
            .map(|job| Polled { job, status: Status::Running { ask_again_in_ms: 0 } })
            .loop_while(Polled::is_running, max = 1000) {
                .delay(Polled::wait_in_ms, max = "10s", release_thread = true)
                .enrich(
                    to_url("${body.job.url}", under = ["{{partner}}"], method = Get, headers = []),
                    reply = Status,
                    combine = |polled, status| Polled { status, ..polled },
                )
            }
            .map(Polled::into_job)
            .idempotent_consumer("${body.id}", repository = "postgres", namespace = "ended", transactional = true) {
                .sql("UPDATE jobs SET state = ${body.state}, result = ${body.result} WHERE id = ${body.id}")
                .to("outbox:results?headers=")
            }
    }
}

/// A real service would send to its broker here.
fn publish() -> Route {
    route! {
        from("outbox:results").route_id("publish").strict().dead_letter("outbox:dead").body_as(Job).to("log:results")
    }
}

fn show() -> Route {
    route! {
        from("http:/jobs/{id}?method=GET")
            .route_id("show")
            .strict()
            .threads(16)
            .sql("SELECT id, state, result FROM jobs WHERE id = ${header.id}", into = Option<Job>)
            .choice() {
                .when(Option::<Job>::is_some) { .reply(200, body()) }
                .otherwise() { .reply(404, "there is no such job") }
            }
    }
}
