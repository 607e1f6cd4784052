//! Classes of errors, children that settle with their parent, and the hazards of whole routes.
//!
//! Later releases must compile and run this file unchanged.

use std::time::Duration;

use camel_runtime::ErrorClass;
use camel_runtime::prelude::*;

use crate::program::Program;

#[tokio::test]
async fn children_settle_with_their_parent() {
    const YES: bool = true;
    let program = Program::of(route! {
        from("direct:in")
            .split(lines(), collect = true, settle_with_parent = true) { .idempotent_consumer(body()) { .to("mock:parts") } }
            .multicast(settle_with_parent = YES) { .idempotent_consumer(body(), namespace = "copies") { .to("mock:copies") } }
            .recipient_list("mock:listed", ["mock:listed"], settle_with_parent = true)
            .split(lines(), settle_with_parent = YES) {
                .multicast(settle_with_parent = true) { .recipient_list("mock:listed", ["mock:listed"], settle_with_parent = YES) }
            }
            .validate("${header.good} == true")
    })
    .await;
    for good in [false, true, true] {
        assert_eq!(program.send(Message::new("a").with_header("good", good)).await.is_ok(), good);
    }
    assert_eq!(program.received("parts").await, ["a", "a"]);
    assert_eq!(program.received("copies").await.len(), 2);
}

#[tokio::test]
async fn an_error_has_the_class_that_it_is_given() {
    let wait = Duration::from_secs(5);
    let program = Program::of(route! {
        from("direct:in")
            .allow(swallowed_outage)
            .allow(reordered_retry)
            .on_exception(CamelError, matches = error if error.class() != ErrorClass::Outage, continued = true) {}
            .process(|_| Err(ErrorClass::MessageFault.of("too large").into()))
            .process(|_| Err(ErrorClass::FailedAttempt.of("refused").without_effect().into()))
            .process(move |_| Err(ErrorClass::Outage.of("busy").retry_after(wait).into()))
    })
    .await;
    let error = program.send(Message::new("a")).await.unwrap_err();
    assert_eq!((error.class(), error.retry_after()), (ErrorClass::Outage, Some(wait)));
}
