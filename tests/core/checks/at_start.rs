//! What only `start()` can see: across `direct:` calls, fragments and shared error handlers.

use camel_runtime::Setup;
use camel_runtime::prelude::*;
use support::{Logs, Running, start_faults};

use super::mistakes;

async fn logged(routes: impl IntoIterator<Item = Route>) -> Vec<String> {
    let logs = Logs::capture();
    Running::routes(routes).await;
    mistakes(&logs)
}

fn check_in() -> impl Processor {
    steps! { .claim_check(Set, "${exchangeId}") }
}

fn price() -> Route {
    route! { from("direct:price").set_header("total", json_path("$.total")) }
}

#[tokio::test]
async fn the_message_is_followed_through_fragments_and_calls() {
    let logs = Logs::capture();
    Running::routes([route! { from("direct:in").step(check_in()).to("direct:price") }, price()])
        .await;
    let [line] = &logs.lines_with("mistake `ticket_read`")[..] else { panic!("{}", logs.text()) };
    assert!(line.contains("`set_header` at tests/core/checks/at_start.rs"), "{line}");
    assert!(line.contains("called from the route `route1`"), "{line}");

    let misspelt = route! { from("direct:in").to("direct:price").log("${header.totla}") };
    assert_eq!(logged([misspelt, price()]).await, ["misspelt_name"]);
}

#[tokio::test]
async fn what_is_allowed_or_was_reported_by_the_compiler_is_not_logged() {
    let allowed =
        route! { from("direct:in").allow(ticket_read).step(check_in()).to("direct:price") };
    assert_eq!(logged([allowed, price()]).await, [""; 0]);

    let total = steps! { .allow(ticket_read).log("${body.total}") };
    assert_eq!(logged([route! { from("direct:in").step(check_in()).step(total) }]).await, [""; 0]);

    #[expect(deprecated)]
    let reported = route! { from("direct:in").step(steps! { .stop().log("a") }) };
    assert_eq!(logged([reported]).await, [""; 0]);
}

#[tokio::test]
async fn a_shared_route_is_wrong_only_if_it_is_for_every_caller() {
    let audit = || route! { from("direct:audit").log("${header.user} ${exception.message}") };
    let anonymous = || route! { from("direct:in").remove_header("user").to("direct:audit") };
    assert_eq!(logged([anonymous(), audit()]).await, ["missing_name", "no_exception"]);

    let failing = route! { from("seda:other").dead_letter("direct:audit").log("working") };
    assert_eq!(logged([anonymous(), audit(), failing]).await, [""; 0]);
}

#[tokio::test]
async fn routes_that_surely_call_each_other_are_reported_once() {
    let routes = [
        route! { from("direct:in").to("direct:back") },
        route! { from("direct:back").to("direct:in") },
    ];
    assert_eq!(logged(routes).await, ["endless_loop"]);
}

#[tokio::test]
async fn a_stop_behind_a_call_ends_the_caller_but_not_an_enrich() {
    let end = || route! { from("direct:end").stop() };
    let caller = route! { from("direct:in").to("direct:end").log("after") };
    assert_eq!(logged([caller, end()]).await, ["unreachable_step"]);
    let enricher = route! { from("direct:in").enrich("direct:end").log("after") };
    assert_eq!(logged([enricher, end()]).await, [""; 0]);
}

#[tokio::test]
async fn a_processor_may_do_anything_with_a_fragment_that_it_holds() {
    struct Never<P>(P);

    impl<P: Processor> Processor for Never<P> {
        fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
            self.0.prepare(setup)
        }

        async fn process(&self, _: &mut Exchange) -> Result<(), BoxError> {
            Ok(())
        }
    }

    let route = route! { from("direct:in").step(Never(steps! { .stop() })).log("after") };
    assert_eq!(logged([route]).await, [""; 0]);
}

#[tokio::test]
async fn in_a_strict_route_each_finding_is_a_fault() {
    #[expect(deprecated)]
    let warned = steps! { .filter("${body} == 1") { .stop().log("never") } };
    let policy = error_handler! { .on_exception(CamelError) { .log("${header.order}") } };
    let key = "one-for-all";
    let faults = start_faults([
        route! {
            from("direct:in").strict().error_handler(policy)
                .step(warned)
                .step(steps! { .log("${header.tenant}") })
                .to("direct:price", sets = ["tax"])
                .to("direct:ship")
                .claim_check(Set, key).claim_check(Get, key)
        },
        price(),
        route! { from("direct:ship").headers("address").log("shipping") },
    ])
    .await;
    let expected = [
        "hazard `shared_constant_key`",
        "mistake `unreachable_step`: the route is strict",
        "nothing sets or declares the header `tenant`",
        "this step does not set the header `tax`",
        "the route that this calls declares `address`",
        "nothing sets or declares the header `order`",
    ];
    assert_eq!(faults.len(), expected.len(), "{faults:#?}");
    for (fault, expected) in faults.iter().zip(expected) {
        assert!(fault.starts_with("route `route1`, ") && fault.contains(expected), "{fault}");
    }
}

#[tokio::test]
async fn a_route_that_is_added_later_is_checked_with_those_that_run() {
    let running = Running::routes([route! { from("direct:in").to("direct:price") }, price()]).await;
    let wrong = route! { from("seda:late").strict().step(check_in()).to("direct:price") };
    let error = running.start_route(wrong).await.unwrap_err();
    assert!(error.to_string().contains("mistake `ticket_read`"), "{error}");
    let right = route! {
        from("seda:late").strict().to("direct:price", sets = ["total"]).log(header("total"))
    };
    running.start_route(right).await.unwrap();
}
