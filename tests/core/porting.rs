//! Routes of the kinds that real Camel applications have, with no source or sink of the tests' own.

use std::time::Duration;

use camel_runtime::RouteState;
use camel_runtime::prelude::*;
use support::{Logs, Running, bodies, with_id};
use tokio::time::{Instant, sleep};

#[tokio::test(start_paused = true)]
async fn settings_come_from_the_configuration_and_a_route_is_added_as_suspended() {
    let context = CamelContext::new();
    for (name, value) in [("workers", "3"), ("pause", "10s"), ("standby", "true")] {
        context.set_property(name, value);
    }
    context.start().await.unwrap();
    let route = route! {
        from("seda:index")
            .route_id("index")
            .suspended("{{standby:false}}")
            .threads("{{workers:1}}")
            .redelivery(max = "{{retries:1}}", delay = "{{retry.delay:2s}}")
            .delay("{{pause}}")
            .to("mock:indexed")
    };
    context.start_route(route).await.unwrap();
    let indexed = context.mock("indexed");
    indexed.fail_next(1, "busy");
    let producer = context.producer(endpoint!("seda:index")).unwrap();
    for _ in 0..6 {
        producer.send(Message::default()).await.unwrap();
    }
    sleep(Duration::from_mins(1)).await;
    assert_eq!(context.route_state("index"), Some(RouteState::Suspended));
    assert!(indexed.received().is_empty() && context.health().await.is_ready());

    context.resume_route("index").await.unwrap();
    for (seconds, count) in [(11, 2), (2, 3), (10, 6)] {
        sleep(Duration::from_secs(seconds)).await;
        assert_eq!(indexed.received().len(), count);
    }
}

#[tokio::test(start_paused = true)]
async fn ten_jobs_on_one_thread_are_polled_side_by_side_as_their_partner_asks() {
    let context = CamelContext::new();
    let route = route! {
        from("seda:jobs")
            .to("mock:partner")
            .loop_while("${header.status} != 'done'", max = 10) {
                .delay("${header.retry-after}s", max = "1m", release_thread = true)
                .to("mock:partner")
            }
            .to("mock:finished")
    };
    context.add_route(route).unwrap();
    context.mock("partner").reply_with(|exchange| {
        let is_done = exchange.property("CamelLoopIndex").and_then(Value::as_u64) == Some(2);
        exchange.input.headers.insert("status", if is_done { "done" } else { "running" });
        exchange.input.headers.insert("retry-after", 5);
        Ok(())
    });
    let producer = context.producer(endpoint!("seda:jobs")).unwrap();
    context.start().await.unwrap();
    let began = Instant::now();
    for job in 0..10 {
        producer.send(Message::new(job)).await.unwrap();
    }
    context.stop().await.unwrap();
    assert_eq!((bodies(&context.mock("finished")).len(), began.elapsed().as_secs()), (10, 15));
}

#[tokio::test(start_paused = true)]
async fn many_log_lines_share_a_correlation_id() {
    let logs = Logs::capture();
    let running = Running::route(route! {
        from("direct:in")
            .log_fields(correlation = header("id"))
            .log("received ${body}")
            .delay("1s")
            .process(|exchange| {
                tracing::info!("priced {}", exchange.input.body.to_text()?);
                Ok(())
            })
            .to("log:sent")
    })
    .await;
    let orders = [("A-1", "apples"), ("B-2", "pears")];
    for sent in orders.map(|(id, body)| running.spawn(with_id(id, body))) {
        sent.await.unwrap().unwrap();
    }
    for (id, body) in orders {
        let lines = logs.lines_with(&format!("correlation=\"{id}\""));
        assert!(lines.len() == 3 && lines.iter().all(|line| line.contains(body)), "{lines:?}");
    }
}
