//! Addresses that `start()` refuses. Nothing here connects.

use camel_runtime::endpoint::{HttpSink, HttpSource, Jms};
use camel_runtime::object_store::aws::AmazonS3Builder;
use camel_runtime::prelude::*;

/// The one fault of `route`, when the placeholder `{{name}}` has this value.
async fn fault(value: &str, route: Route) -> String {
    let context = CamelContext::new();
    context.set_property("name", value);
    let s3 = AmazonS3Builder::new()
        .with_endpoint("http://127.0.0.1:1")
        .with_access_key_id("key")
        .with_secret_access_key("secret");
    context.register_connection("s3", s3).unwrap();
    context.add_route(route).unwrap();
    match context.start().await {
        Err(CamelError::Configuration(faults)) if faults.len() == 1 => faults.concat(),
        other => panic!("expected one fault, got {other:?}"),
    }
}

#[tokio::test]
async fn a_placeholder_that_holds_a_scheme_is_a_fault_that_hides_its_value() {
    for (value, route) in [
        ("http://127.0.0.1/private", route! { from("direct:in").to("http://{{name}}/x") }),
        ("HTTP://127.0.0.1/private", route! { from("direct:in").to("https://{{name}}/${body}") }),
        ("s3://private", route! { from("direct:in").to("s3:{{name}}") }),
        ("jms:queue:private", route! { from("direct:in").to("jms:queue:{{name}}.${body}") }),
        ("jms:private", route! { from("jms:queue:{{name}}").dead_letter("log:dead") }),
        ("rabbitmq:queue:private", route! { from("direct:in").to("rabbitmq:queue:{{name}}") }),
    ] {
        let fault = fault(value, route).await;
        assert!(fault.contains("scheme") && !fault.contains("private"), "{fault}");
    }
}

#[tokio::test]
async fn the_path_does_not_stand_in_for_an_empty_host() {
    let fault = fault("", route! { from("direct:in").to("http://{{name}}/localhost") }).await;
    assert!(fault.contains("the host is empty"), "{fault}");
}

#[tokio::test]
async fn plain_text_with_markup_is_a_fault_that_shows_no_secret() {
    let sink = || HttpSink::new("http://127.0.0.1/");
    for (route, said) in [
        (route! { from("direct:in").to(HttpSink::new("http://127.0.0.1/${body}")) }, "template!"),
        (route! { from("direct:in").to(sink().header("a", "hunter2 {{token}}")) }, "template!"),
        (route! { from("direct:in").to(sink().connection("{{client}}")) }, "template!"),
        (route! { from("direct:in").to(sink().query("${header.a}", "b")) }, "its name cannot"),
        (route! { from(HttpSource::new("/{{base}}/orders")) }, "template!"),
        (route! { from("direct:in").to(Jms::queue("orders.${header.region}")) }, "template!"),
    ] {
        let fault = fault("", route).await;
        assert!(fault.contains(said) && !fault.contains("hunter2"), "{fault}");
    }
}
