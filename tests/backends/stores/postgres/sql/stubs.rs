//! Routes with SQL, tested with no server.

use camel_runtime::ErrorClass;
use camel_runtime::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;
use support::{Running, bodies, text};

use super::assert_says;

#[derive(Serialize, Deserialize)]
struct Job {
    id: u32,
}

#[tokio::test]
async fn a_stub_sees_each_statement_with_its_parameters_and_answers_it() {
    let context = CamelContext::new();
    let statements = context.stub("sql:postgres").unwrap();
    let running = Running::on(
        context,
        [route! {
            from("direct:in").body_as(Job)
                .sql("UPDATE jobs SET note = ${header.note} WHERE id = ${body.id}")
                .set_header("changed", header("CamelSqlRowCount"))
                .sql("SELECT id FROM jobs WHERE parent = ${body.id}", into = Vec<u32>, max_rows = 2)
                .set_body("${header.changed} ${body}")
        }],
    )
    .await;
    let send =
        async || running.send(Message::new(r#"{"id": 7}"#).with_header("note", "it's")).await;
    assert_eq!(text(&send().await.unwrap().input), "1 []");
    assert_eq!(bodies(&statements), [r#"["it's",7]"#, "[7]"]);
    let first = statements.received()[0].headers.parse::<String>("CamelSqlQuery").unwrap();
    assert_eq!(first, "UPDATE jobs SET note = $1 WHERE id = $2");

    let answer = |rows: serde_json::Value| {
        statements.reply_with(move |call| {
            call.input = Message::new(rows.clone()).with_header("CamelSqlRowCount", 0);
            Ok(())
        });
    };
    answer(json!([{"id": 8}, {"id": 9}]));
    assert_eq!(text(&send().await.unwrap().input), "0 [8,9]");
    answer(json!([{"id": 1}, {"id": 2}, {"id": 3}]));
    assert_says(&send().await.unwrap_err(), "`max_rows`");
    answer(json!([8]));
    assert_says(&send().await.unwrap_err(), "an object of its columns");
    statements.reply_with(|_| Err(ErrorClass::Outage.of("away").into()));
    assert_eq!(send().await.unwrap_err().class(), ErrorClass::Outage);
}

#[tokio::test]
async fn a_stubbed_transaction_shows_only_what_it_has_committed() {
    let context = CamelContext::new();
    let database = context.stub_database("postgres").unwrap();
    let [rows, statements, outbox] =
        ["sql:jobs", "sql:postgres", "outbox:done"].map(|uri| context.stub(uri).unwrap());
    context.add_route(route! {
        from("sql:jobs?key=id&query=SELECT id FROM jobs&on_consume=DELETE FROM jobs WHERE id = ${body.id}")
            .strict().allow(poison_message).body_as(Job)
            .transaction("postgres") {
                .idempotent_consumer("${body.id}", repository = "postgres", transactional = true) {
                    .sql("INSERT INTO done VALUES (${body.id})")
                    .to("outbox:done")
                }
                .validate("${body.id} != 1")
            }
    }).unwrap();
    context.start().await.unwrap();
    let is_consumed =
        async |id: u32| rows.send(Message::new(json!({"id": id}))).await.unwrap().is_acknowledged();
    assert!(!is_consumed(1).await);
    database.fail_next_commits(1, "away");
    assert!(!is_consumed(2).await);
    assert!(is_consumed(2).await && is_consumed(2).await);
    assert_eq!(
        (bodies(&statements), bodies(&outbox)),
        (vec!["[2]".to_owned()], vec![r#"{"id":2}"#.to_owned()])
    );
}

#[tokio::test]
async fn start_names_the_stub_that_is_missing() {
    let route = || route! { from("direct:in").transaction("postgres") { .sql("SELECT 1") } };
    let [first, second] = [(); 2].map(|()| CamelContext::new());
    first.stub_database("postgres").unwrap();
    second.stub("sql:postgres").unwrap();
    for (context, said) in
        [(first, r#"stub("sql:postgres")"#), (second, r#"stub_database("postgres")"#)]
    {
        context.add_route(route()).unwrap();
        assert_says(&context.start().await.unwrap_err(), said);
    }
}

#[tokio::test]
async fn a_statement_that_writes_is_outside_a_kafka_transaction() {
    // The hazard ends `start()` before anything connects.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let kafka = KafkaConnection::new(&format!("kafka://{}", silent.local_addr().unwrap()));
    let context = CamelContext::new();
    context.register_connection("kafka", kafka.unwrap()).unwrap();
    for uri in ["sql:reads", "sql:writes"] {
        context.stub(uri).unwrap();
    }
    context
        .add_route(route! {
            from("kafka:a?group=b&exactly_once=true").strict().allow(poison_message)
                .sql("SELECT id FROM jobs", connection = "reads")
                .sql("DELETE FROM jobs", connection = "writes")
        })
        .unwrap();
    let refusal = context.start().await.unwrap_err().to_string();
    assert_says(&refusal, "`sql:writes` is outside the source's transaction");
    assert!(!refusal.contains("sql:reads"), "{refusal}");
}
