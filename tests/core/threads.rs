use std::time::Duration;

use camel_runtime::prelude::*;
use support::{Latch, Running, start_faults, with_id};
use tokio::time::sleep;

/// Takes as many milliseconds as the body says.
async fn dawdle(exchange: &mut Exchange) -> Result<(), BoxError> {
    sleep(Duration::from_millis(exchange.input.body.json()?)).await;
    Ok(())
}

async fn behind_a_queue(route: Route, messages: impl IntoIterator<Item = Message>) -> Running {
    let running = Running::routes([route! { from("direct:in").to("seda:work") }, route]).await;
    for message in messages {
        running.send(message).await.unwrap();
    }
    running
}

#[tokio::test(start_paused = true)]
async fn by_default_a_route_runs_one_exchange_at_a_time_in_order() {
    let route = route! { from("seda:work").process(dawdle).to("mock:out") };
    let running = behind_a_queue(route, [30, 20, 10].map(Message::new)).await;
    running.stop().await.unwrap();
    assert_eq!(running.bodies("out"), ["30", "20", "10"]);
}

#[tokio::test(start_paused = true)]
async fn threads_is_the_most_that_run_at_once() {
    let (work, workers) = (Latch::closed(), 3);
    let route = route! { from("seda:work").threads(workers).step(work.clone()) };
    let _running = behind_a_queue(route, (0..10).map(Message::new)).await;
    sleep(Duration::from_secs(1)).await;
    assert_eq!(work.arrivals(), 3);
    work.admit(1);
    sleep(Duration::from_secs(1)).await;
    assert_eq!(work.arrivals(), 4);
}

#[tokio::test(start_paused = true)]
async fn ordered_by_keeps_equal_keys_in_order_and_lets_others_pass() {
    let route = route! {
        from("seda:work").threads(2, ordered_by = header("id")).process(dawdle).to("mock:out")
    };
    let sent = [("a", "50"), ("a", "2"), ("a", "1"), ("b", "20"), ("b", "10")];
    let running = behind_a_queue(route, sent.map(|(id, body)| with_id(id, body))).await;
    running.stop().await.unwrap();
    assert_eq!(running.bodies("out"), ["20", "10", "50", "2", "1"]);
}

#[tokio::test(start_paused = true)]
async fn direct_has_no_limit_on_callers_unless_it_sets_threads() {
    let work = Latch::closed();
    let unlimited = Running::route(route! { from("direct:in").step(work.clone()) }).await;
    let limited = Running::route(route! { from("direct:in").threads(2).step(work.clone()) }).await;
    for _ in 0..50 {
        unlimited.spawn(Message::default());
        limited.spawn(Message::default());
    }
    sleep(Duration::from_secs(1)).await;
    assert_eq!(work.arrivals(), 52);
}

#[tokio::test]
async fn a_computed_count_of_zero_is_refused_at_start() {
    let workers = 0;
    let faults = start_faults([route! { from("seda:work").threads(workers).to("mock:out") }]).await;
    assert!(faults[0].contains("`threads`"), "{faults:?}");
}

#[tokio::test]
async fn ordered_by_reads_a_stream_that_its_key_needs() {
    let route =
        route! { from("direct:in").threads(2, ordered_by = json_path("$.account")).to("mock:out") };
    let stream = camel_runtime::BodyStream::once(std::io::Cursor::new(r#"{"account": 1}"#), 100);
    let running = Running::route(route).await;
    running.send(Message::new(stream)).await.unwrap();
    assert_eq!(running.bodies("out").len(), 1);
}

#[tokio::test]
async fn a_backlog_of_steps_that_never_wait_lets_other_tasks_run() {
    let running = Running::routes([
        route! { from("direct:in").to("seda:slow") },
        route! { from("seda:slow").process(|_| { std::thread::sleep(std::time::Duration::from_millis(2)); Ok(()) }).to("mock:out") },
    ])
    .await;
    for number in 0..30 {
        running.send(Message::new(number)).await.unwrap();
    }
    while running.bodies("out").is_empty() {
        tokio::task::yield_now().await;
    }
    assert!(running.bodies("out").len() < 10);
}
