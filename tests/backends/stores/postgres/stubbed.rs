//! Transactional routes on a stubbed database, with no server.

use camel_runtime::prelude::*;
use camel_runtime::{DatabaseStub, ErrorClass, Stub, StubQueue, contract};
use support::{Latch, Running, bodies, start_faults, with_id};

/// Runs the routes with the database `postgres` and the outbox `paid` stubbed.
async fn stubbed(routes: impl IntoIterator<Item = Route>) -> (Running, DatabaseStub, Stub) {
    let context = CamelContext::new();
    let database = context.stub_database("postgres").unwrap();
    let paid = context.stub("outbox:paid").unwrap();
    (Running::on(context, routes).await, database, paid)
}

#[tokio::test(start_paused = true)]
async fn a_send_and_its_key_count_only_once_the_transaction_commits() {
    let latch = Latch::closed();
    let (running, database, paid) = stubbed([route! {
        from("direct:in").idempotent_consumer(header("id"), repository = "postgres", transactional = true) {
            .to("outbox:paid")
            .filter("${body} == 'fails'") { .fail("no") }
            .filter("${body} == 'panics'") { .process(|_| panic!("no")) }
            .filter("${body} == 'hangs'") { .step(latch.clone()) }
        }
    }]).await;
    for body in ["fails", "panics"] {
        running.send(with_id(1, body)).await.unwrap_err();
    }
    database.fail_next_commits(1, "the server is away");
    let error = running.send(with_id(1, "is not committed")).await.unwrap_err();
    assert_eq!(error.class(), ErrorClass::Outage);
    assert!(error.to_string().contains("the server is away"), "{error}");
    paid.fail_next(1, "refused");
    running.send(with_id(1, "is refused")).await.unwrap_err();

    let hanging = running.spawn(with_id(1, "hangs"));
    latch.reached_by(1).await;
    let waiting = running.spawn(with_id(1, "works"));
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    assert!(paid.received().is_empty());
    hanging.abort();
    waiting.await.unwrap().unwrap();
    running.send(with_id(1, "duplicate")).await.unwrap();
    assert_eq!(bodies(&paid), ["works"]);
}

#[tokio::test(start_paused = true)]
async fn a_savepoint_undoes_its_own_sends_and_keys() {
    let outer = route! {
        from("direct:in").idempotent_consumer(header("id"), repository = "postgres", transactional = true) {
            .split(lines()) { .do_try() { .to("direct:line").validate("${body} != 'bad'") }.do_catch(CamelError) { .to("mock:caught") } }
        }
    };
    let inner = route! {
        from("direct:line").idempotent_consumer(body(), repository = "postgres", namespace = "lines", transactional = true) {
            .to("outbox:paid")
        }
    };
    let (running, _, paid) = stubbed([outer, inner]).await;
    running.send(with_id(1, "a\nbad\nb\na")).await.unwrap();
    running.send(with_id(2, "b\nc")).await.unwrap();
    assert_eq!(bodies(&paid), ["a", "b", "c"]);
    assert_eq!(running.bodies("caught"), ["bad"]);
    // A duplicate would not reach the outbox, and so would leave its failure for the next line.
    paid.fail_next(1, "refused");
    running.send(with_id(3, "bad\nd")).await.unwrap();
    assert_eq!(bodies(&paid), ["a", "b", "c", "d"]);
}

#[tokio::test(start_paused = true)]
async fn a_relay_behind_a_queue_gets_only_what_is_committed() {
    let pay = route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true)
            .to("outbox:paid").validate("${body} != 'bad'")
    };
    let relay = route! {
        from("outbox:paid").allow(poison_message).idempotent_consumer(header("CamelOutboxId"))
            .validate("${header.CamelOutboxFailures} > 0").to("mock:out")
    };
    let (running, _, paid) = stubbed([pay, relay]).await;
    let queue = StubQueue::new();
    paid.connect(&queue);
    for body in ["a", "bad", "b"] {
        assert_eq!(running.send(Message::new(body)).await.is_ok(), body != "bad");
    }
    queue.assert_is_drained(std::time::Duration::from_mins(1)).await;
    assert_eq!(running.bodies("out"), ["a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn a_dead_letter_is_outside_the_transaction() {
    let (running, _, paid) = stubbed([route! {
        from("direct:in").dead_letter("outbox:paid?key=${header.missing}")
            .idempotent_consumer(body(), repository = "postgres", transactional = true).to("outbox:paid?key=a").fail("no")
    }]).await;
    running.send(Message::new("a")).await.unwrap();
    assert_eq!(paid.targets().into_iter().map(|target| target.key).collect::<Vec<_>>(), [None]);
}

#[tokio::test(start_paused = true)]
async fn a_stubbed_outbox_evaluates_its_key_and_keeps_the_headers_that_would_be_stored() {
    let (running, _, paid) = stubbed([route! {
        from("direct:in").to("outbox:paid?key=${header.account}&headers=account").to("outbox:paid")
    }])
    .await;
    let error = running.send(Message::new("a")).await.unwrap_err();
    assert!(error.to_string().contains("account"), "{error}");
    let mut message = with_id(1, "a").with_header("account", "ada");
    message.headers.append_secret("authorization", "Bearer it");
    running.send(message).await.unwrap();
    let target = &paid.targets()[0];
    assert_eq!((target.name.as_deref(), target.key.as_deref()), (Some("paid"), Some("ada")));
    let has = |name| paid.received().iter().map(|it| it.headers.get(name).is_some()).collect();
    let kept: [Vec<bool>; 3] = ["account", "id", "authorization"].map(has);
    assert_eq!(kept, [[true, true], [false, true], [false, false]]);
}

#[tokio::test(start_paused = true)]
async fn the_keys_of_one_transaction_are_bounded_as_on_the_server() {
    let (running, _, paid) = stubbed([route! {
        from("direct:in").idempotent_consumer(header("id"), repository = "postgres", transactional = true)
            .split(lines()) { .to("outbox:paid?key=${body}") }
    }]).await;
    let lines = |count: usize| {
        with_id(1, &(0..count).map(|line| line.to_string()).collect::<Vec<_>>().join("\n"))
    };
    assert!(running.send(lines(1001)).await.unwrap_err().to_string().contains("at most 1000 keys"));
    running.send(lines(1000)).await.unwrap();
    assert_eq!(paid.received().len(), 1000);
}

#[tokio::test(start_paused = true)]
async fn a_statement_on_the_stub_is_an_error_that_says_what_to_do() {
    let (running, ..) = stubbed([route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true)
            .to("outbox:paid").process(async |exchange| Ok(exchange.transaction().await?.batch_execute("SELECT").await?))
    }]).await;
    let error = running.send(Message::new("a")).await.unwrap_err();
    assert!(error.to_string().contains("runs no SQL"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn start_refuses_what_it_would_on_a_server_and_an_outbox_with_no_stub() {
    let in_memory = route! { from("direct:in").idempotent_consumer(body(), repository = "memory", transactional = true) {} };
    assert!(start_faults([in_memory]).await[0].contains("of a `PostgresStore`"));

    let context = CamelContext::new();
    let database = context.stub_database("postgres").unwrap();
    context.register_idempotent_repository("keys", database.idempotent_repository("a")).unwrap();
    context.stub_database("other").unwrap();
    context.stub("outbox:paid").unwrap();
    context
        .add_route(route! {
            from("direct:in").idempotent_consumer(body(), repository = "keys", transactional = true)
                .to("outbox:paid").to("outbox:paid?connection=other").to("outbox:sent")
        })
        .unwrap();
    let Err(CamelError::Configuration(faults)) = context.start().await else {
        panic!("it started")
    };
    assert_eq!(faults.len(), 2, "{faults:?}");
    for reason in ["its `connection` is not", "call `context.stub(\"outbox:sent\")`"] {
        assert!(faults.iter().any(|fault| fault.contains(reason)), "{faults:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn its_repositories_keep_the_contract() {
    let context = CamelContext::new();
    context.stub_database("postgres").unwrap();
    tokio::join!(
        contract::idempotent_repository(context.idempotent_repository("postgres").unwrap()),
        contract::claim_check_repository(context.claim_check_repository("postgres").unwrap()),
    );
}
