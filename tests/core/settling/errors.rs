//! An error has one class however it is wrapped, and shows all its causes.

use std::error::Error;
use std::time::Duration;
use std::{fmt, io};

use anyhow::Context;
use camel_runtime::ErrorClass;
use camel_runtime::prelude::*;
use support::{Flaky, Logs, MemoryBroker, Running};
use tokio::time::Instant;

use super::{bodies, start};

#[derive(Debug)]
struct BookingError(BoxError);

impl fmt::Display for BookingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("cannot book")
    }
}

impl Error for BookingError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&*self.0)
    }
}

fn down() -> CamelError {
    CamelError::unavailable("ledger", "down")
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_handed_back_however_it_is_wrapped() {
    let errors: [fn() -> BoxError; 6] = [
        || down().into(),
        || BookingError(down().into()).into(),
        || anyhow::Error::from(down()).into(),
        || anyhow::Error::from(down()).context("cannot book").into(),
        || io::Error::other(down()).into(),
        || ErrorClass::Outage.of(io::Error::other("busy")).into(),
    ];
    for (index, error) in errors.into_iter().enumerate() {
        let broker = MemoryBroker::default();
        let route = route! {
            from(broker.clone()).dead_letter("mock:dead").process(move |_| Err::<(), BoxError>(error()))
        };
        let context = start([route]).await;
        broker.publish(Message::new("a"));
        tokio::time::sleep(Duration::from_millis(5)).await;
        assert_eq!(broker.handed_back(), [("a".to_owned(), false)], "error {index}");
        assert!(bodies(&context, "dead").is_empty(), "error {index}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stated_class_and_wait_decide_the_retries() {
    let errors: [(fn() -> BoxError, u64); 3] = [
        (|| ErrorClass::MessageFault.of(down()).into(), 0),
        (|| ErrorClass::FailedAttempt.of("busy").into(), 1),
        (|| ErrorClass::Outage.of("busy").retry_after(Duration::from_secs(7)).into(), 7),
    ];
    for (error, seconds) in errors {
        let route = route! {
            from("direct:in").redelivery(max = 1, delay = "1s").process(move |_| Err::<(), BoxError>(error()))
        };
        let (running, began) = (Running::route(route).await, Instant::now());
        running.send(Message::new("a")).await.unwrap_err();
        assert_eq!(began.elapsed(), Duration::from_secs(seconds));
    }
}

#[tokio::test]
async fn logs_and_dead_letters_show_every_cause() {
    let route = route! {
        from("direct:in").dead_letter("mock:dead").process(|_| {
            Ok(Err(io::Error::other("the disk is full")).context("cannot write").context("cannot book")?)
        })
    };
    let (running, logs) = (Running::route(route).await, Logs::capture());
    running.send(Message::new("a")).await.unwrap();
    let chain = "cannot book: cannot write: the disk is full";
    let dead_letter = running.mock("dead").received().remove(0);
    assert_eq!(dead_letter.headers.get("CamelFailureError").unwrap().as_str(), Some(chain));
    assert_eq!(logs.lines_with(chain).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn retries_are_spread_unless_their_delay_is_given() {
    let (spread, fixed) = (Flaky::broken(), Flaky::broken());
    let routes = [
        route! { from("direct:in").redelivery(max = 20, backoff = 1.0).step(spread.clone()) },
        route! { from("direct:in").redelivery(max = 20, backoff = 1.0, delay = "1s").step(fixed.clone()) },
    ];
    for route in routes {
        Running::route(route).await.send(Message::new("a")).await.unwrap_err();
    }
    assert_eq!(fixed.waits(), [1000; 20]);
    let waits = spread.waits();
    assert!(waits.iter().all(|wait| (1000..=1125).contains(wait)), "{waits:?}");
    assert!(waits.iter().any(|wait| *wait != waits[0]), "{waits:?}");
}
