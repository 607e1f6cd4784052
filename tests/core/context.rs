//! Starting and stopping.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use parking_lot::Mutex;
use support::{Latch, Running, start_faults};
use tokio::time::sleep;

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test]
async fn start_reports_every_fault_at_once() {
    let faults = start_faults([
        route! {
            from("direct:in").route_id("orders")
                .claim_check(Set, body(), repository = "no-payloads")
                .idempotent_consumer(body(), repository = "no-keys")
                .to("direct:nowhere").to("seda:unread").to("mock:{{no.such.property}}")
        },
        route! { from("direct:in").route_id("rival").to("mock:out") },
    ])
    .await;
    let expected = [
        "no-payloads",
        "no-keys",
        "direct:nowhere",
        "seda:unread",
        "NO_SUCH_PROPERTY",
        "already reads",
    ];
    assert_eq!(faults.len(), expected.len(), "{faults:#?}");
    for part in expected {
        let is_it = |fault: &String| fault.contains(part) && fault.contains("`orders`");
        assert!(faults.iter().any(is_it), "{part}: {faults:#?}");
    }
}

#[tokio::test]
async fn a_failed_start_can_be_mended_and_tried_again() {
    let context = CamelContext::new();
    context.add_route(route! { from("direct:in").to("direct:next") }).unwrap();
    context.start().await.unwrap_err();
    let running = Running::on(context, [route! { from("direct:next").set_body("mended") }]).await;
    assert_eq!(running.reply(Message::default()).await, "mended");
}

#[test]
fn a_route_id_can_be_used_once() {
    let context = CamelContext::new();
    context.add_route(route! { from("direct:a").route_id("x").stop() }).unwrap();
    let error = context.add_route(route! { from("direct:b").route_id("x").stop() }).unwrap_err();
    assert!(error.to_string().contains("`x`"), "{error}");
}

#[tokio::test]
async fn a_producer_works_only_while_the_context_runs_and_again_after_a_restart() {
    let context = CamelContext::new();
    context.add_route(route! { from("seda:in").to("mock:out") }).unwrap();
    let queue = context.producer(endpoint!("seda:in")).unwrap();
    for round in ["first", "second"] {
        assert!(matches!(queue.send(Message::default()).await, Err(CamelError::NotRunning)));
        context.run_until(queue.send(Message::new(round))).await.unwrap().unwrap();
    }
    assert_eq!(support::bodies(&context.mock("out")), ["first", "second"]);
}

#[tokio::test]
async fn a_running_context_refuses_a_route_and_a_producer_for_nothing() {
    let running = Running::route(route! { from("direct:in").stop() }).await;
    assert!(running.add_route(route! { from("direct:late").stop() }).is_err());
    assert!(
        running.producer(endpoint!("direct:typo")).unwrap_err().to_string().contains("direct:in")
    );
}

#[tokio::test(start_paused = true)]
async fn stop_refuses_new_work_and_drains_inner_routes() {
    let work = Latch::closed();
    let running = Running::routes([
        route! { from("direct:in").to("seda:first") },
        route! { from("seda:first").step(work.clone()).to("seda:second") },
        route! { from("seda:second").to("direct:third") },
        route! { from("direct:third").to("mock:out") },
    ])
    .await;
    for number in 0..5 {
        running.send(Message::new(number)).await.unwrap();
    }
    let (stopped, refused) = tokio::join!(running.stop(), async {
        sleep(SECOND).await;
        let refused = running.send(Message::new("late")).await;
        work.open();
        refused
    });
    stopped.unwrap();
    assert!(matches!(refused, Err(CamelError::NotRunning)));
    assert_eq!(running.bodies("out"), ["0", "1", "2", "3", "4"]);
}

#[tokio::test(start_paused = true)]
async fn at_its_deadline_stop_cancels_settles_and_counts() {
    let (context, work) = (CamelContext::builder().stop_timeout(SECOND).build(), Latch::closed());
    let route = route! { from("direct:in").idempotent_consumer(body()).step(work.clone()) };
    let running = Running::on(context, [route]).await;
    let sends = ["a", "b"].map(|key| running.spawn(Message::new(key)));
    work.reached_by(2).await;

    let error = running.stop().await.unwrap_err();
    assert!(
        matches!(error, CamelError::StopTimedOut { cancelled: 2, unsettled: 0, .. }),
        "{error:?}"
    );
    for send in sends {
        assert!(matches!(send.await.unwrap(), Err(CamelError::Cancelled)));
    }
    assert!(!running.idempotent_repository("memory").unwrap().contains("a").await.unwrap());
}

#[tokio::test]
async fn a_step_that_awaits_stop_gets_an_error_and_no_deadlock() {
    let context = CamelContext::new();
    let route = route! {
        from("direct:in").process(async |_, context| Ok(context.stop().await?), state = context.clone())
    };
    let error = Running::on(context, [route]).await.send(Message::default()).await.unwrap_err();
    assert!(error.to_string().contains("spawn it"), "{error}");
}

type Events = Arc<Mutex<Vec<String>>>;

struct Client(&'static str, Events);

#[async_trait]
impl StepLifecycle for Client {
    fn name(&self) -> &str {
        self.0
    }

    async fn start(&self) -> Result<(), BoxError> {
        self.1.lock().push(format!("start {}", self.0));
        if self.0 == "broken" { Err("refused".into()) } else { Ok(()) }
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        self.1.lock().push(format!("shut down {}", self.0));
        Ok(())
    }
}

fn with_clients(names: [&'static str; 2], events: &Events) -> CamelContext {
    let context = CamelContext::new();
    for name in names {
        context.register_lifecycle(Arc::new(Client(name, events.clone()))).unwrap();
    }
    context
}

#[tokio::test(start_paused = true)]
async fn lifecycles_start_first_and_shut_down_in_reverse_after_the_last_exchange() {
    let events = Events::default();
    let routes = [
        route! { from("direct:in").to("seda:work") },
        route! {
            from("seda:work").process(async |_, events| {
                sleep(SECOND).await;
                events.lock().push("work".into());
                Ok(())
            }, state = events.clone())
        },
    ];
    let running = Running::on(with_clients(["a", "b"], &events), routes).await;
    running.send(Message::default()).await.unwrap();
    running.stop().await.unwrap();
    assert_eq!(*events.lock(), ["start a", "start b", "work", "shut down b", "shut down a"]);
}

#[tokio::test]
async fn a_lifecycle_that_cannot_start_fails_start_and_the_others_shut_down() {
    let events = Events::default();
    let error = with_clients(["a", "broken"], &events).start().await.unwrap_err();
    assert_eq!(error.to_string(), "cannot start `broken`: refused");
    assert_eq!(*events.lock(), ["start a", "start broken", "shut down a"]);
}
