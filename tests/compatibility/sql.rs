//! SQL statements, transactions and sources. They are stubbed, so nothing connects.
//!
//! Later releases must compile and run this file unchanged.

use std::time::Duration;

use camel_runtime::prelude::*;

use crate::program::{Program, order, received, start};

#[derive(serde::Serialize, serde::Deserialize)]
struct Customer {
    name: String,
}

#[tokio::test]
async fn statements_and_transactions() {
    let (main, rows, size, lease) = ("main", 5_usize, 1024_usize, Duration::from_secs(5));
    let context = CamelContext::new();
    context.stub_database("main").unwrap();
    let statements = context.stub("sql:main").unwrap();
    statements.reply_with(|call| {
        call.input.body = r#"[{"name": "Ada"}]"#.into();
        Ok(())
    });
    let route = route! {
        from("direct:in")
            .transaction("main", lease = "10s") {
                .sql("INSERT INTO orders VALUES (${header.id}, ${body})", connection = "main")
                .transaction(main, lease = lease) {
                    .sql("SELECT name FROM customers", connection = main, max_rows = rows, max_size = size)
                }
            }
            .sql("SELECT ${body[0].name} AS name", connection = "main", into = Customer, max_rows = 1, max_size = "1KiB")
            .set_body("${body.name} ${header.CamelSqlRowCount}")
    };
    let program = Program::on(context, vec![route]).await;
    assert_eq!(program.answer(order(7, "a")).await, "Ada 1");
    assert_eq!(received(&statements).await, [r#"[7,"a"]"#, "[]", r#"["Ada"]"#]);
    let text: String = statements.received()[0].headers.parse("CamelSqlQuery").unwrap();
    assert_eq!(text, "INSERT INTO orders VALUES ($1, $2)");
}

#[tokio::test]
async fn a_source_of_rows() {
    let context = CamelContext::new();
    let rows = context.stub("sql:jobs").unwrap();
    let route = route! {
        from("sql:jobs?key=id&query=SELECT * FROM jobs WHERE name LIKE 'a%'&on_consume=DELETE FROM jobs WHERE id = ${body.id}\
              &connection=main&prefetch=10&poll=2s&lease=1m&redelivery_delay=5s")
            .dead_letter("mock:dead")
            .to("mock:jobs")
    };
    start(&context, vec![route]).await;
    assert!(rows.send(Message::new(r#"{"id":1}"#)).await.unwrap().is_acknowledged());
    assert_eq!(received(&context.mock("jobs")).await, [r#"{"id":1}"#]);
}
