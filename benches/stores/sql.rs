//! One statement through the step `sql`, against the same statement prepared on a bare client. Each
//! side has a connection for each of its tasks, and starts from and ends with Rust values.

use std::sync::Arc;

use camel_runtime::prelude::*;
use camel_runtime::tokio_postgres::{Client, Statement};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use support::servers::Postgres;

use crate::{rate, rounds};

const CUSTOMERS: i64 = 10_000;

#[derive(Clone, Serialize, Deserialize)]
struct Customer {
    id: i64,
    name: String,
    cents: i64,
}

#[derive(Clone, Copy, Debug)]
enum Work {
    Select,
    Insert,
}

impl Work {
    fn route(self) -> Route {
        match self {
            Self::Select => route! {
                from("direct:in")
                    .sql("SELECT id, name, cents FROM customers WHERE id = ${header.id}", into = Customer)
                    .map(|customer| drop(std::hint::black_box(customer)))
            },
            Self::Insert => route! {
                from("direct:in").sql("INSERT INTO orders VALUES (${header.id}, ${body})")
            },
        }
    }

    fn statement(self) -> &'static str {
        match self {
            Self::Select => "SELECT id, name, cents FROM customers WHERE id = $1",
            Self::Insert => "INSERT INTO orders VALUES ($1, $2)",
        }
    }

    async fn by_hand(self, client: &Client, statement: &Statement) -> Result<(), BoxError> {
        let (id, note) = input();
        match self {
            Self::Select => {
                let row = client.query_one(statement, &[&id]).await?;
                std::hint::black_box(Customer {
                    id: row.try_get(0)?,
                    name: row.try_get(1)?,
                    cents: row.try_get(2)?,
                });
            }
            Self::Insert => _ = client.execute(statement, &[&id, &note]).await?,
        }
        Ok(())
    }
}

fn input() -> (i64, &'static str) {
    (fastrand::i64(1..=CUSTOMERS), "two boxes, to the side door")
}

pub async fn compare() -> Result<(), BoxError> {
    let url = Postgres::database().await.ok_or("PostgreSQL is missing")?;
    let tables = format!(
        "CREATE TABLE orders (customer bigint, note text);
         CREATE TABLE customers (id bigint PRIMARY KEY, name text, cents bigint);
         INSERT INTO customers SELECT id, md5(id::text), id FROM generate_series(1, {CUSTOMERS}) AS id; ANALYZE"
    );
    Postgres::column(&url, &tables).await;
    for work in [Work::Select, Work::Insert] {
        for tasks in [1, 16] {
            compare_on(&url, work, tasks).await?;
        }
    }
    Ok(())
}

async fn compare_on(url: &str, work: Work, tasks: usize) -> Result<(), BoxError> {
    let context = CamelContext::new();
    context.register_connection(
        "postgres",
        PostgresStore::builder(url).pool_size(tasks).connect().await?,
    )?;
    context.add_route(work.route())?;
    let producer = context.producer(endpoint!("direct:in"))?;
    context.start().await?;
    let route = async || {
        let producer = producer.clone();
        let send = move || {
            let producer = producer.clone();
            let (id, note) = input();
            async move { Ok(producer.send(Message::new(note).with_header("id", id)).await.map(drop)?) }
        };
        rate(tasks, send).await
    };

    let mut prepared = Vec::new();
    for _ in 0..tasks {
        let client = Postgres::client(url).await;
        let statement = client.prepare(work.statement()).await?;
        prepared.push((client, statement));
    }
    // There are as many as tasks, so one is always free.
    let free = Arc::new(Mutex::new(prepared));
    let bare = async || {
        let free = Arc::clone(&free);
        let run = move || {
            let free = Arc::clone(&free);
            async move {
                let (client, statement) = free.lock().pop().ok_or("no connection is free")?;
                work.by_hand(&client, &statement).await?;
                free.lock().push((client, statement));
                Ok(())
            }
        };
        rate(tasks, run).await
    };
    rounds::compare(
        &format!("sql, {work:?}, {tasks} at once, against a prepared statement"),
        route,
        bare,
    )
    .await?;
    Ok(context.stop().await?)
}
