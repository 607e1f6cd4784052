use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{Intake, Sink, Source};
use support::{Latch, Logs, Running, start_faults, unlocated, with_id};
use tokio::time::{Instant, sleep, timeout};

#[tokio::test]
async fn direct_runs_the_same_exchange() {
    let running = Running::routes([
        route! { from("direct:in").set_property("id", "${exchangeId}").to("direct:next").set_body("${body}!") },
        route! { from("direct:next").filter("${exchangeProperty.id} == ${exchangeId}").set_body("same") },
    ])
    .await;
    assert_eq!(running.reply(Message::default()).await, "same!");
}

#[tokio::test]
async fn direct_calls_nest_64_deep_and_no_deeper() {
    let running = Running::route(route! {
        from("direct:in").filter("${body} > 0")
            .set_body(|exchange| exchange.input.body.json::<u32>().map(|left| left - 1))
            .to("direct:in")
    })
    .await;
    assert_eq!(running.reply(Message::new(64)).await, "0");
    assert!(matches!(running.send(Message::new(65)).await, Err(CamelError::LimitExceeded(_))));
}

#[tokio::test]
async fn a_route_that_could_wait_for_its_own_thread_is_refused() {
    let faults =
        start_faults([route! { from("direct:in").allow(endless_loop).threads(1).to("direct:in") }])
            .await;
    assert!(faults[0].contains("calls itself"), "{faults:?}");
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_makes_the_sender_wait() {
    let work = Latch::closed();
    let running = Running::routes([
        route! { from("direct:in").to("seda:work") },
        route! { from("seda:work?size=2").step(work.clone()).to("mock:out") },
    ])
    .await;
    let mut accepted = 0;
    while timeout(Duration::from_secs(1), running.send(Message::new(accepted))).await.is_ok() {
        accepted += 1;
        assert!(accepted <= 4, "two wait in the queue, one for the thread, and one runs");
    }
    work.open();
    running.stop().await.unwrap();
    assert_eq!(running.bodies("out"), (0..accepted).map(|n| n.to_string()).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn a_cycle_of_full_queues_does_not_deadlock() {
    let running = Running::routes([
        route! { from("direct:in").to("seda:a") },
        route! { from("seda:a?size=1").to("seda:b").to("seda:b") },
        route! {
            from("seda:b?size=1").choice() {
                .when("${body} == 'xxxxx'") { .to("mock:out") }
                .otherwise() { .set_body("${body}x").to("seda:a") }
            }
        },
    ])
    .await;
    running.send(Message::new("")).await.unwrap();
    running.stop().await.unwrap();
    assert_eq!(running.bodies("out").len(), 64);
}

#[tokio::test]
async fn an_exchange_that_fails_behind_a_queue_is_logged_with_its_route_and_step() {
    let logs = Logs::capture();
    let running = Running::routes([
        route! { from("direct:in").to("seda:work") },
        route! { from("seda:work").route_id("worker").fail("bad ${body}") },
    ])
    .await;
    running.send(Message::new("order")).await.unwrap();
    running.stop().await.unwrap();
    let line = &logs.lines_with("bad order")[0];
    assert!(line.contains("ERROR") && line.contains("worker") && line.contains("`fail`"), "{line}");
}

#[tokio::test]
async fn an_endpoint_is_a_value_and_so_is_its_builder() {
    let (queue, name) = (endpoint!("seda:work"), String::from("out"));
    let running = Running::routes([
        route! { from(endpoint::Direct::new("in")).to(queue.clone()) },
        route! { from(queue.clone()).to(endpoint::Mock::new(&name)) },
    ])
    .await;
    running.send(Message::new("by route")).await.unwrap();
    running.producer(queue).unwrap().send(Message::new("by producer")).await.unwrap();
    running.stop().await.unwrap();
    assert_eq!(running.bodies("out"), ["by route", "by producer"]);
}

#[tokio::test]
async fn placeholders_come_from_properties_then_the_environment_then_their_default() {
    let context = CamelContext::new();
    context.set_property("first", "set");
    let route = route! {
        from("direct:{{entry:in}}").to("mock:{{first:unused}}").to("mock:of-{{cargo.pkg.name}}")
    };
    let running = Running::on(context, [route]).await;
    running.send(Message::new("1")).await.unwrap();
    assert_eq!(running.bodies("set"), ["1"]);
    assert_eq!(running.bodies("of-camel-tests"), ["1"]);
}

#[tokio::test]
async fn errors_show_the_placeholder_and_never_its_value() {
    let context = CamelContext::new();
    context.set_property("secret", "hunter2");
    context.add_route(route! { from("seda:a?size={{secret}}").to("direct:{{secret}}") }).unwrap();
    let error = context.start().await.unwrap_err().to_string();
    assert_eq!(error.matches("{{secret}}").count(), 2, "{error}");
    assert!(!error.contains("hunter2"), "{error}");
}

#[tokio::test]
async fn the_log_endpoint_masks_headers_that_look_secret() {
    let logs = Logs::capture();
    let running =
        Running::route(route! { from("direct:in").to("log:audit?level=warn&show_headers=true") })
            .await;
    running.send(with_id(7, "order").with_header("Authorization", "hunter2")).await.unwrap();
    let line = &logs.lines_with("audit")[0];
    assert!(line.contains("WARN") && line.contains("order") && line.contains('7'), "{line}");
    assert!(!line.contains("hunter2"), "{line}");
}

struct Refusing;

impl Sink for Refusing {
    fn uri(&self) -> String {
        "refusing:all".into()
    }

    async fn send(&self, _: &mut Exchange) -> Result<(), BoxError> {
        Err("closed".into())
    }
}

#[tokio::test]
async fn the_error_of_a_users_sink_names_it() {
    let running = Running::route(route! { from("direct:in").to(Refusing) }).await;
    let error = running.send(Message::default()).await.unwrap_err();
    assert_eq!(unlocated(&error), "endpoint `refusing:all`: closed");
}

struct Broken(tokio::sync::mpsc::UnboundedSender<Instant>);

impl Source for Broken {
    fn uri(&self) -> String {
        "broken:always".into()
    }

    async fn run(&self, _: Intake) -> Result<(), BoxError> {
        self.0.send(Instant::now())?;
        Err("unplugged".into())
    }
}

#[tokio::test(start_paused = true)]
async fn a_source_that_fails_is_run_again_with_growing_waits() {
    let ((attempt, mut attempts), context) =
        (tokio::sync::mpsc::unbounded_channel(), CamelContext::new());
    context.add_route(route! { from(Broken(attempt)).to("mock:out") }).unwrap();
    let began = Instant::now();
    context.run_until(sleep(Duration::from_secs(1))).await.unwrap();
    let times = std::iter::from_fn(|| attempts.try_recv().ok());
    let times: Vec<_> = times.map(|time| (time - began).as_millis()).collect();
    let waits: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(matches!((times[0], &waits[..]), (0, [75..=125, 150..=250, 300..=500])), "{times:?}");
}
