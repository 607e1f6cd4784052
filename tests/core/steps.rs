use camel_runtime::prelude::*;
use support::{Logs, Running, with_id};

fn names(message: &Message) -> Vec<&str> {
    message.headers.iter().map(|(name, _)| name).collect()
}

#[tokio::test]
async fn literals_keep_their_types() {
    let name = String::from("computed");
    let running = Running::route(route! {
        from("direct:in")
            .set_header("int", -7).set_header("wide", 5_000_000_000).set_header("float", 0.5)
            .set_header("bool", true).set_header(name, constant(name.len()))
            .set_property("p", header("int")).set_body(property("p"))
    })
    .await;
    let expected = Message::new(-7)
        .with_header("int", -7)
        .with_header("wide", 5_000_000_000_i64)
        .with_header("float", 0.5)
        .with_header("bool", true)
        .with_header("computed", 8);
    assert_eq!(running.send(Message::default()).await.unwrap().input, expected);
}

#[tokio::test]
async fn headers_are_removed_by_name_and_by_pattern() {
    let running = Running::route(route! {
        from("direct:in").remove_header("TOKEN")
            .remove_headers("x-*", except = ["x-id", ".*keep"])
            .remove_headers("a+b")
    })
    .await;
    let sent = ["token", "X-Trace", "X-Id", "x-to-keep", "aab", "aabc"]
        .into_iter()
        .fold(Message::default(), |message, name| message.with_header(name, 1));
    assert_eq!(names(&running.send(sent).await.unwrap().input), ["X-Id", "x-to-keep", "aabc"]);
}

#[tokio::test]
async fn choice_runs_the_first_branch_that_holds() {
    let running = Running::route(route! {
        from("direct:in")
            .choice() {
                .when("${body} > 100") { .set_body("large") }
                .when("${body} > 10") { .set_body("medium") }
                .otherwise() { .set_body("small") }
            }
            .choice() { .when("${body} == 'small'") { .set_body("${body}!") } }
    })
    .await;
    for (sent, reply) in [(500, "large"), (50, "medium"), (5, "small!")] {
        assert_eq!(running.reply(Message::new(sent)).await, reply);
    }
}

#[tokio::test]
async fn a_filter_without_braces_takes_the_rest_of_its_block_only() {
    let running = Running::route(route! {
        from("direct:in")
            .filter("${body} > 0") { .to("mock:positive").filter("${body} > 10").to("mock:large") }
            .to("mock:all")
    })
    .await;
    for number in [0, 5, 50] {
        running.send(Message::new(number)).await.unwrap();
    }
    assert_eq!(running.bodies("positive"), ["5", "50"]);
    assert_eq!(running.bodies("large"), ["50"]);
    assert_eq!(running.bodies("all"), ["0", "5", "50"]);
}

#[tokio::test]
async fn stop_ends_the_exchange_well_from_any_depth() {
    let running = Running::routes([
        route! { from("direct:in").to("direct:next").set_body("caller went on") },
        route! { from("direct:next").step(steps! { .filter("${body}") { .stop() } }).fail("went on") },
    ])
    .await;
    assert_eq!(running.reply(Message::new("as sent")).await, "as sent");
}

#[tokio::test]
async fn fail_raises_its_text() {
    let running =
        Running::route(route! { from("direct:in").fail("no stock for ${header.id}") }).await;
    let error = running.send(with_id(7, "")).await.unwrap_err();
    assert!(matches!(&error, CamelError::Failed(text) if text == "no stock for 7"), "{error:?}");
}

#[tokio::test]
async fn a_panic_fails_that_exchange_only() {
    let running = Running::route(route! {
        from("direct:in").threads(1).process(|exchange| {
            assert!(exchange.input.headers.get("id").is_some(), "no id");
            Ok(())
        })
    })
    .await;
    let error = running.send(Message::default()).await.unwrap_err();
    assert!(matches!(&error, CamelError::Panicked(text) if text == "no id"), "{error:?}");
    running.send(with_id(1, "")).await.unwrap();
}

#[tokio::test]
async fn message_text_stays_on_one_bounded_log_line() {
    let logs = Logs::capture();
    let running = Running::route(route! {
        from("direct:in").route_id("orders").log(Warn, "got ${body}").log(Debug, "hidden")
    })
    .await;
    running
        .send(Message::new(format!("a\nERROR forged \u{1b}[2J{}", "x".repeat(9000))))
        .await
        .unwrap();
    let text = logs.text();
    assert_eq!(text.lines().count(), 1, "{text}");
    assert!(
        text.contains("WARN") && text.contains("orders") && text.contains(r"got a\nERROR forged")
    );
    assert!(!text.contains('\u{1b}') && text.len() < 4300);
}

#[tokio::test]
async fn logging_never_fails_an_exchange() {
    let running = Running::route(route! { from("direct:in").log("${body} ${body.id}") }).await;
    running.send(Message::new(&[0xff, 0xfe])).await.unwrap();
}
