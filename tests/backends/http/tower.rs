use std::time::Duration;

use camel_runtime::ServiceStep;
use camel_runtime::prelude::*;
use support::{Latch, Logs, Running, text};
use tower::{ServiceBuilder, ServiceExt, service_fn};

#[tokio::test(start_paused = true)]
async fn a_route_is_a_service_and_a_call_that_is_dropped_releases_its_key() {
    let work = Latch::closed();
    let running = Running::route(route! { from("direct:in").idempotent_consumer(body()).step(work.clone()).set_body("got ${body}") }).await;
    let service = ServiceBuilder::new()
        .timeout(Duration::from_secs(1))
        .service(running.producer(endpoint!("direct:in")).unwrap());
    assert!(
        service
            .clone()
            .oneshot(Message::new("a"))
            .await
            .unwrap_err()
            .is::<tower::timeout::error::Elapsed>()
    );
    work.open();
    assert_eq!(text(&service.oneshot(Message::new("a")).await.unwrap()), "got a");
}

#[tokio::test(start_paused = true)]
async fn a_service_is_a_step_with_its_own_readiness_and_errors() {
    let _quiet = Logs::capture();
    let shout = service_fn(async |message: Message| {
        tokio::time::sleep(Duration::from_secs(1)).await;
        text(&message).parse::<u8>().map(|number| Message::new(number * 2))
    });
    let route = route! {
        from("direct:in")
            .on_exception(std::num::ParseIntError, continued = true) { .set_body("${body} is no number") }
            .step(ServiceStep::new(ServiceBuilder::new().concurrency_limit(1).service(shout)))
    };
    let (running, began) = (Running::route(route).await, tokio::time::Instant::now());
    let answers = tokio::join!(running.reply(Message::new("21")), running.reply(Message::new("x")));
    assert_eq!(<[_; 2]>::from(answers), ["42", "x is no number"]);
    assert_eq!(began.elapsed(), Duration::from_secs(2));
}
