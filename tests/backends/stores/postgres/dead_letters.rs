//! Dead letters that cannot be sent, and what a dead letter shows of a server's error.

use std::error::Error;
use std::fmt;

use camel_runtime::ErrorClass;
use camel_runtime::prelude::*;
use support::servers::{Postgres, eventually};
use support::{Logs, or_skip};

use super::{Shop, book, context, running};

#[tokio::test]
async fn a_file_that_is_too_large_for_its_dead_letter_runs_once_and_is_set_aside() {
    const ROWS: usize = 1100;
    let shop = or_skip!(Shop::open().await);
    let _quiet = Logs::capture();
    let folder = tempfile::tempdir().unwrap();
    let rows = format!("{}\n", "x".repeat(64_000)).repeat(ROWS);
    std::fs::write(folder.path().join("orders.csv"), rows + "bad\n").unwrap();
    let source = endpoint::File::new(folder.path()).stable_for(std::time::Duration::ZERO);
    let drained = source.drained();
    let context = context(&shop.store);
    let route = route! {
        from(source).dead_letter("outbox:dead").split(lines()) {
            .process(|exchange| {
                let is_bad = exchange.input.body.to_text()? == "bad";
                if is_bad { Err(Failed("cannot book", "no such account".into()).into()) } else { Ok(()) }
            })
            .set_body("booked")
            .to("mock:out")
        }
    };
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    tokio::time::timeout(std::time::Duration::from_mins(1), drained).await.unwrap().unwrap();

    assert_eq!(context.mock("out").received().len(), ROWS);
    assert_eq!(shop.count("camel_outbox").await, 0);
    assert!(folder.path().join(".failed/orders.csv").exists());
    let reason = std::fs::read_to_string(folder.path().join(".failed/orders.csv.error")).unwrap();
    assert!(reason.contains("cannot send the dead letter"), "{reason}");
    assert!(reason.contains("cannot book") && reason.contains("no such account"), "{reason}");
}

#[tokio::test]
async fn an_outbox_counts_an_attempt_for_a_dead_letter_that_can_never_be_sent() {
    let shop = or_skip!(Shop::open().await);
    let _quiet = Logs::capture();
    let routes = [
        route! { from("direct:in").to("outbox:paid") },
        route! { from("outbox:paid?redelivery_delay=10ms").dead_letter("direct:dead").fail("no") },
        route! { from("direct:dead").process(|_| Err(ErrorClass::MessageFault.of("too large").into())) },
    ];
    let running = running(&shop.store, routes).await;
    running.send(Message::new("order")).await.unwrap();
    eventually("two attempts were counted", async || {
        shop.count("camel_outbox WHERE failures >= 2").await == 1
    })
    .await;
    assert_eq!(shop.count("camel_outbox").await, 1);
}

#[tokio::test]
async fn the_row_that_a_server_quotes_is_in_no_error_log_or_dead_letter() {
    async fn book_with_context(exchange: &mut Exchange) -> Result<(), BoxError> {
        Ok(book(exchange).await.map_err(|error| Failed("cannot book", error))?)
    }
    let shop = or_skip!(Shop::open().await);
    let logs = Logs::capture();
    Postgres::column(&shop.url, "INSERT INTO ledger VALUES ('hunter2')").await;
    let routes = [
        route! {
            from("direct:in").idempotent_consumer(header("id"), repository = "postgres", transactional = true) {
                .filter("${header.id} == 1") { .process(book) }
                .process(book_with_context)
            }
        },
        route! { from("direct:handled").dead_letter("mock:dead").to("direct:in") },
    ];
    let running = running(&shop.store, routes).await;
    for id in [1, 2] {
        let message = support::with_id(id, "hunter2");
        let shown = format!("{:?}", running.send(message.clone()).await.unwrap_err());
        assert!(shown.contains("unique constraint") && shown.contains("23505"), "{shown}");
        assert!(!shown.contains("hunter2"), "{shown}");
        running.producer(endpoint!("direct:handled")).unwrap().send(message).await.unwrap();
    }
    let headers: Vec<_> =
        running.mock("dead").received().into_iter().map(|message| message.headers).collect();
    for shown in [format!("{headers:?}"), logs.text()] {
        assert!(shown.contains("23505") && !shown.contains("hunter2"), "{shown}");
    }
}

/// An error whose text leaves out its source.
#[derive(Debug)]
struct Failed(&'static str, BoxError);

impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl Error for Failed {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&*self.1)
    }
}
