use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use support::servers::{Answer, Postgres, Redis};
use support::{Fault, Faults, Faulty, Flaky, Latch, Logs, or_skip};
use tower::ServiceExt;

use crate::Served;

type Stores = (Arc<dyn IdempotentRepository>, Arc<dyn ClaimCheckRepository>);

fn in_memory() -> Stores {
    (Arc::new(MemoryIdempotentRepository::new()), Arc::new(MemoryClaimCheckRepository::new()))
}

async fn serve((keys, responses): &Stores, work: impl Processor) -> Served {
    let context = CamelContext::new();
    context.register_idempotent_repository("keys", Arc::clone(keys)).unwrap();
    context.register_claim_check_repository("responses", Arc::clone(responses)).unwrap();
    let route = route! {
        from("http:/pay/{account}?idempotency_scope=${header.authorization}&idempotency_keys=keys&idempotency_responses=responses")
            .threads(4).to("mock:ran").validate("${body} != 'invalid'").step(work)
            .set_header("Location", "/payments/1").reply(201, "paid in ${exchangeId}", headers = ["Location"])
    };
    Served::on(context, [route]).await
}

fn pay(
    served: &Served,
    caller: &str,
    key: &str,
    body: &'static str,
) -> impl Future<Output = Answer> + use<> {
    served.ask(
        "POST /pay/1",
        &[&format!("Authorization: {caller}"), &format!("Idempotency-Key: {key}")],
        body,
    )
}

/// Two servers share the stores.
async fn follows_the_draft(stores: Stores) {
    let work = Latch::closed();
    let (one, other) = (serve(&stores, work.clone()).await, serve(&stores, work.clone()).await);
    let first = pay(&one, "ann", "\"k\"", "10");
    work.reached_by(1).await;
    assert_eq!(pay(&other, "ann", "k", "10").await.status, 409);
    work.open();
    let (first, repeat) = (first.await, pay(&other, "ann", "k", "10").await);
    for answer in [&first, &repeat] {
        assert_eq!(
            (answer.status, &answer.body, answer.header("location")),
            (201, &first.body, Some("/payments/1"))
        );
        assert_eq!(answer.header("content-type"), Some("text/plain; charset=utf-8"));
    }
    assert_eq!(
        [&first, &repeat].map(|answer| answer.header("idempotent-replayed")),
        [None, Some("true")]
    );
    assert_eq!(pay(&other, "ann", "k", "11").await.status, 422);
    assert_eq!(
        other.ask("POST /pay/2", &["Authorization: ann", "Idempotency-Key: k"], "10").await.status,
        422
    );
    assert_eq!(work.arrivals(), 1);
    assert!(one.received("ran")[0].headers.iter().all(|(name, _)| name != "idempotency-key"));

    let of_another = pay(&other, "bob", "k", "10").await;
    assert!(of_another.status == 201 && of_another.body != first.body);
    let mut racers = Vec::new();
    for racer in [&one, &other]
        .repeat(8)
        .into_iter()
        .map(|served| pay(served, "ann", "raced", "10"))
        .collect::<Vec<_>>()
    {
        racers.push(racer.await.status);
    }
    assert!(
        racers.contains(&201) && racers.iter().all(|status| [201, 409].contains(status)),
        "{racers:?}"
    );
    assert_eq!(work.arrivals(), 3);
}

#[tokio::test]
async fn in_memory_it_follows_the_draft() {
    follows_the_draft(in_memory()).await;
}

#[tokio::test]
async fn on_the_embedded_store_and_a_folder_it_follows_the_draft() {
    let folder = tempfile::tempdir().unwrap();
    let store = RedbStore::open(folder.path().join("state")).await.unwrap();
    let objects = ObjectStoreClaimCheckRepository::in_folder(folder.path().join("objects"), "a")
        .unwrap()
        .connect()
        .await
        .unwrap();
    follows_the_draft((store.idempotent_repository("a").unwrap(), Arc::new(objects))).await;
    follows_the_draft((in_memory().0, store.claim_check_repository("a").unwrap())).await;
}

#[tokio::test]
async fn on_redis_and_postgres_it_follows_the_draft() {
    let (redis, database) = (or_skip!(Redis::start()), or_skip!(Postgres::database().await));
    let (url, store) = (redis.url(), PostgresStore::connect(&database).await.unwrap());
    follows_the_draft((
        Arc::new(RedisIdempotentRepository::connect(&url, "a").await.unwrap()),
        store.claim_check_repository("a").unwrap(),
    ))
    .await;
    follows_the_draft((
        store.idempotent_repository("a").unwrap(),
        Arc::new(RedisClaimCheckRepository::connect(&url, "a").await.unwrap()),
    ))
    .await;
}

#[tokio::test]
async fn a_request_needs_one_key_and_a_caller() {
    let served = serve(&in_memory(), Flaky::failing(0)).await;
    let long = format!("Idempotency-Key: {}", "k".repeat(256));
    for keys in [
        &[][..],
        &["Idempotency-Key: \"\""],
        &[&long],
        &["Idempotency-Key: a", "Idempotency-Key: b"],
    ] {
        assert_eq!(
            served.ask("POST /pay/1", &[keys, &["Authorization: ann"]].concat(), "10").await.status,
            400
        );
    }
    assert_eq!(served.ask("POST /pay/1", &["Idempotency-Key: a"], "10").await.status, 400);
    assert_eq!(pay(&served, "", "a", "10").await.status, 400);
    assert!(served.received("ran").is_empty());
}

#[tokio::test]
async fn a_refusal_is_repeated_and_a_failure_that_may_pass_is_not() {
    let (served, _quiet) = (serve(&in_memory(), Flaky::failing(1)).await, Logs::capture());
    for (key, body, status, runs) in [
        ("a", "10", 503, 1),
        ("a", "10", 201, 2),
        ("b", "invalid", 400, 3),
        ("b", "invalid", 400, 3),
    ] {
        assert_eq!(
            (pay(&served, "ann", key, body).await.status, served.received("ran").len()),
            (status, runs)
        );
    }
}

#[tokio::test]
async fn a_store_that_has_lost_its_half_does_not_make_the_work_run_again() {
    let stores = in_memory();
    let first = pay(&serve(&stores, Flaky::failing(0)).await, "ann", "k", "10").await;
    let (without_keys, without_responses) =
        ((in_memory().0, Arc::clone(&stores.1)), (Arc::clone(&stores.0), in_memory().1));
    assert_eq!(
        pay(&serve(&without_keys, Flaky::broken()).await, "ann", "k", "10").await.body,
        first.body
    );
    assert_eq!(
        pay(&serve(&without_responses, Flaky::broken()).await, "ann", "k", "10").await.status,
        410
    );
}

#[tokio::test]
async fn a_response_is_kept_although_its_store_panics_once() {
    let responses = Faulty::over(MemoryClaimCheckRepository::new());
    responses.fail("set", Fault::Panic, 1);
    let served = serve(&(in_memory().0, responses), Flaky::failing(0)).await;
    let (first, repeat) =
        (pay(&served, "ann", "k", "10").await, pay(&served, "ann", "k", "10").await);
    assert_eq!((first.status, repeat.body, served.received("ran").len()), (201, first.body, 1));
}

#[tokio::test]
async fn a_full_store_of_responses_is_asked_once() {
    let responses = Faulty::over(MemoryClaimCheckRepository::new().max_payloads(1));
    responses.inner.set("other", Message::new("")).await.unwrap();
    let stores: Stores = (in_memory().0, responses.clone());
    let (served, _quiet) = (serve(&stores, Flaky::failing(0)).await, Logs::capture());
    assert_eq!(pay(&served, "ann", "k", "10").await.status, 201);
    assert_eq!(responses.calls().iter().filter(|call| **call == "set").count(), 1);
    assert_eq!(pay(&served, "ann", "k", "10").await.status, 410);
}

#[tokio::test]
async fn a_request_that_loses_its_lease_is_cancelled() {
    let (stores, work, _quiet) = (in_memory(), Latch::closed(), Logs::capture());
    let served = serve(&stores, work.clone()).await;
    let first = pay(&served, "ann", "k", "10");
    work.reached_by(1).await;
    stores.0.clear().await.unwrap();
    assert_eq!(first.await.status, 503);
}

/// The statuses of a request and its repeat, and how often the route ran. It uses no socket, so
/// time can be paused.
async fn twice_with(planned: &[(&'static str, Fault)]) -> ([u16; 2], usize) {
    let (context, server, faults) =
        (CamelContext::new(), HttpServer::mounted(), Arc::<Faults>::default());
    let keys = Faulty::sharing(MemoryIdempotentRepository::new(), &faults);
    let responses = Faulty::sharing(MemoryClaimCheckRepository::new(), &faults);
    context.register_connection("http", server.clone()).unwrap();
    context.register_idempotent_repository("keys", keys).unwrap();
    context.register_claim_check_repository("responses", responses).unwrap();
    context.add_route(route! {
        from("http:/pay?idempotency_scope=${header.authorization}&idempotency_keys=keys&idempotency_responses=responses")
            .to("mock:ran").delay("10s").reply(201, "paid")
    }).unwrap();
    context.start().await.unwrap();
    for (call, fault) in planned {
        faults.fail(call, *fault, 1);
    }
    let pay = async || {
        let request = axum::http::Request::post("/pay")
            .header("authorization", "ann")
            .header("idempotency-key", "k");
        let answer = server.clone().oneshot(request.body(String::new()).unwrap());
        let answer = tokio::time::timeout(Duration::from_mins(5), answer).await;
        answer.expect("an answer").unwrap().status().as_u16()
    };
    ([pay().await, pay().await], context.mock("ran").received().len())
}

#[tokio::test(start_paused = true)]
async fn a_store_that_panics_is_as_one_that_fails() {
    let _quiet = Logs::capture();
    for (call, first) in [("claim", 503), ("get", 503), ("renew", 201), ("release", 201)] {
        assert_eq!(twice_with(&[(call, Fault::Panic)]).await, ([first, 201], 1), "{call}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_that_never_answers_holds_no_request_for_ever() {
    let _quiet = Logs::capture();
    for (call, first) in
        [("claim", 503), ("get", 503), ("set", 201), ("confirm", 201), ("release", 201)]
    {
        assert_eq!(twice_with(&[(call, Fault::Silence)]).await, ([first, 201], 1), "{call}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_claim_whose_answer_is_lost_does_not_block_the_repeat() {
    let _quiet = Logs::capture();
    assert_eq!(twice_with(&[("claim", Fault::LostReply)]).await, ([503, 201], 1));
}

#[tokio::test(start_paused = true)]
async fn work_that_is_done_is_answered_although_its_lease_is_then_lost() {
    let (_quiet, planned) = (Logs::capture(), [("renew", Fault::Silence), ("set", Fault::Silence)]);
    assert_eq!(twice_with(&planned).await, ([201, 201], 1));
}
