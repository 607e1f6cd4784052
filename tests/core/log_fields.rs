//! The route option `log_fields`.

use std::process::Command;

use camel_runtime::prelude::*;
use support::{Flaky, Logs, MemoryBroker, Running, with_id};

fn only_line(logs: &Logs, part: &str) -> String {
    let lines = logs.lines_with(part);
    assert_eq!(lines.len(), 1, "{part}: {}", logs.text());
    lines.concat()
}

fn routes_with_parts_and_calls() -> [Route; 4] {
    [
        route! {
            from("direct:in").route_id("orders").log_fields(order = header("id"))
                .remove_header("id")
                .split(lines(), threads = 2) { .log("in a part") }
                .wire_tap("log:in-a-tap")
                .to("direct:plain")
                .to("direct:own")
                .log("after the calls")
                .to("seda:queued")
        },
        route! { from("direct:plain").log("in a call") },
        route! { from("direct:own").route_id("own").log_fields(r#type = "gift").log("with both") },
        route! { from("seda:queued").route_id("queued").log("behind a queue") },
    ]
}

#[tokio::test]
async fn they_follow_the_exchange_into_parts_and_calls() {
    let logs = Logs::capture();
    let running = Running::routes(routes_with_parts_and_calls()).await;
    running.send(with_id(7, "a")).await.unwrap();
    running.stop().await.unwrap();
    for part in ["in a part", "in-a-tap", "in a call", "with both", "after the calls"] {
        let line = only_line(&logs, part);
        assert!(line.contains(r#"fields{order="7"}"#), "{line}");
        assert_eq!(line.contains(r#"fields{type="gift"}"#), part == "with both", "{line}");
    }
    assert!(!only_line(&logs, "behind a queue").contains("fields{"));
}

/// The test runs itself in a process of its own, whose standard error it can read.
#[tokio::test]
async fn with_no_subscriber_they_are_in_the_lines_on_standard_error() {
    const IS_CHILD: &str = "CAMEL_TEST_LOGS_TO_STDERR";
    if std::env::var_os(IS_CHILD).is_some() {
        let running = Running::routes(routes_with_parts_and_calls()).await;
        running.send(with_id(7, "a")).await.unwrap();
        return running.stop().await.unwrap();
    }
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(IS_CHILD, "1")
        .output()
        .unwrap();
    let written = String::from_utf8(child.stderr).unwrap();
    for line in [
        r#"INFO  orders order="7": in a part"#,
        r#"INFO  orders order="7": in-a-tap: body=a"#,
        r#"INFO  own order="7" type="gift": with both"#,
        r#"INFO  orders order="7": after the calls"#,
        "INFO  queued: behind a queue",
    ] {
        assert!(written.lines().any(|it| it == line), "{line}\n{written}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_lines_about_a_failure_have_them() {
    let logs = Logs::capture();
    let broker = MemoryBroker::default();
    let flaky = Flaky::failing(1);
    let running = Running::routes([
        route! {
            from("direct:in").log_fields(order = header("id")).redelivery(max = 1).dead_letter("mock:dead")
                .fail("no stock")
        },
        route! {
            from(broker.clone()).threads(2, ordered_by = header("id")).allow(reordered_retry)
                .log_fields(order = header("id"))
                .remove_header("id")
                .step(flaky)
        },
    ])
    .await;
    running.send(with_id(7, "a")).await.unwrap();
    broker.publish(with_id(7, "a"));
    broker.drained().await;
    for part in ["retry 1 is in", "went to `mock:dead`", "is not acknowledged", "keeps its place"] {
        assert!(only_line(&logs, part).contains(r#"order="7""#), "{}", logs.text());
    }
}

#[tokio::test]
async fn a_value_is_one_short_line_and_never_fails_the_exchange() {
    let logs = Logs::capture();
    let running = Running::route(route! {
        from("direct:in")
            .log_fields(
                forged = header("id"), long = header("long"), absent = header("absent"),
                unreadable = "${body.id}", broken = |_| -> bool { panic!("a bug") }, number = 5,
            )
            .log("seen")
    })
    .await;
    let message = with_id("a\nERROR b", "{not JSON").with_header("long", "é".repeat(9000));
    running.send(message).await.unwrap();
    let line = only_line(&logs, "seen");
    assert!(line.contains("forged=") && line.contains("ERROR b"), "{line}");
    assert!(line.contains(&format!("long=\"{}…\"", "é".repeat(128))), "{line}");
    assert!(line.contains("unreadable=\"<") && line.contains("number=\"5\""), "{line}");
    assert!(!line.contains("absent") && !line.contains("broken"), "{line}");
}

#[tokio::test]
async fn a_filter_that_keeps_only_warnings_keeps_their_fields() {
    let running = Running::route(route! {
        from("direct:in").log_fields(order = header("id")).process(|exchange| {
            let span = tracing::Span::current().metadata().map(tracing::Metadata::name);
            exchange.input.body = span.unwrap_or("none").into();
            Ok(())
        })
    })
    .await;
    let _second_subscriber = Logs::capture();
    let quiet = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).finish();
    let _subscribed = tracing::subscriber::set_default(quiet);
    assert_eq!(running.reply(with_id(7, "a")).await, "fields");
}
