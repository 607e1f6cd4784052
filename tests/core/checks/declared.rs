//! `headers(..)` and `properties(..)`.

use camel_runtime::prelude::*;
use support::{Running, unlocated, with_id};

#[tokio::test]
async fn a_message_that_lacks_a_declared_header_fails_as_it_enters() {
    let running = Running::route(route! {
        from("direct:in").headers("ID", "tenant", optional = ["trace"]).set_body("ran")
    })
    .await;
    assert_eq!(running.reply(with_id(1, "a").with_header("Tenant", "t")).await, "ran");
    for message in [with_id(1, "a"), with_id(1, "a").with_header("tenant", Value::Null)] {
        let error = running.send(message).await.unwrap_err();
        assert!(matches!(error, CamelError::InvalidMessage(_)), "{error:?}");
        assert!(unlocated(&error).contains("the header `tenant` is missing"), "{error}");
        assert!(
            error.to_string().contains("`headers` at tests/core/checks/declared.rs"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn the_failure_goes_to_handlers_and_dead_letters() {
    let running = Running::route(route! {
        from("direct:in").headers("id")
            .on_exception(CamelError, when = "${body} == 'mend'", continued = true) { .set_header("id", 0) }
            .dead_letter("mock:dead")
            .set_body("${header.id}")
            .to("mock:out")
    })
    .await;
    for body in ["mend", "drop"] {
        running.send(Message::new(body)).await.unwrap();
    }
    assert_eq!(running.bodies("out"), ["0"]);
    assert_eq!(running.bodies("dead"), ["drop"]);
    let dead = running.mock("dead").received();
    assert_eq!(dead[0].headers.get("CamelFailureStep"), Some(&Value::from("headers")));
}

#[tokio::test]
async fn a_call_is_checked_too_and_properties_mind_their_case() {
    let running = Running::routes([
        route! {
            from("direct:in")
                .choice() {
                    .when("${header.id} == 1") { .set_property("user", "ann") }
                    .otherwise() { .set_property("User", "bob") }
                }
                .to("direct:greet")
        },
        route! { from("direct:greet").strict().properties("user").set_body(property("user")) },
    ])
    .await;
    assert_eq!(running.reply(with_id(1, "a")).await, "ann");
    let error = running.send(with_id(2, "a")).await.unwrap_err();
    assert!(unlocated(&error).contains("the property `user` is missing"), "{error}");
}
