//! A route of which the compiler warns does misbehave, and its cure does not.

use camel_runtime::prelude::*;
use support::{Running, text, with_id};

const ORDER: &str = r#"{"id":7}"#;

/// The body with which an order ends, or `None` if it fails.
async fn outcome(route: Route) -> Option<String> {
    let sent = Running::route(route).await.send(with_id(1, ORDER)).await;
    sent.ok().map(|exchange| text(&exchange.input))
}

/// Makes a test of each line: the steps before the mistake, the mistake, its cure, and the body that
/// was meant. `expect` fails the lint if the compiler gives no warning.
macro_rules! mistakes {
    ($($name:ident: { $($start:tt)* } { $($wrong:tt)* } { $($cure:tt)* } => $meant:expr;)+) => {$(
        #[tokio::test]
        async fn $name() {
            #[expect(deprecated)]
            let wrong = route! { from("direct:in") $($start)* $($wrong)* };
            assert_ne!(outcome(wrong).await.as_deref(), Some($meant));
            let cured = route! { from("direct:in") $($start)* $($cure)* };
            assert_eq!(outcome(cured).await.as_deref(), Some($meant));
        }
    )+};
}

mistakes! {
    misspelt_name: { .set_header("tier", "gold") }
        { .set_body(header("teir")) } { .set_body(header("tier")) } => "gold";
    misplaced_name: { .set_property("tier", "gold") }
        { .set_body(header("tier")) } { .set_body(property("tier")) } => "gold";
    ticket_left: { .claim_check(Set, header("id")) }
        { .claim_check(GetAndRemove, body(), filter = "headers").to("mock:out") }
        { .claim_check(GetAndRemove, body(), filter = "body,headers").to("mock:out") } => ORDER;
    missed_claim: { .claim_check(Set, "order-${header.id}") }
        { .claim_check(Get, "order_${header.id}") } { .claim_check(Get, "order-${header.id}") } => ORDER;
    endless_loop: {}
        { .set_body("a").to("direct:in") } { .filter("${body} != 'a'") { .set_body("a").to("direct:in") } } => "a";
}
