//! A route may accept each warning about a single step, and then does as it is written.
//!
//! Later releases must compile and run this file unchanged.

use camel_runtime::prelude::*;

use crate::program::{Program, order};

#[tokio::test]
async fn each_is_allowed_by_its_word() {
    let folder = tempfile::tempdir().unwrap();
    let context = CamelContext::new();
    context.set_property("folder", folder.path().to_str().unwrap());
    let route = route! {
        from("direct:in")
            .allow(plain_text).allow(camel_header).allow(unreachable_branch).allow(never_true)
            .allow(empty_block).allow(unescaped_json).allow(empty_body).allow(no_reply)
            .allow(dead_letter_loop)
            .dead_letter("direct:in")
            .map_body(|number: u8| { assert_eq!(number, 5); _ = number; })
            .to("mock:out")
            .set_body("order {header.id}")
            .choice() { .when("${body}") { .to("mock:out") } .when("${body}") { .stop() } }
            .filter("${body} == 'a' && ${body} == 'b'") {}
            .set_body(r#"{"id": "${header.id}"}"#)
            .set_header("CamelFileName", "unused")
            .enrich("file:{{folder}}")
            .to("mock:out")
    };
    let program = Program::on(context, vec![route]).await;
    program.send(order(7, "5")).await.unwrap();
    assert_eq!(program.received("out").await, ["", "order {header.id}", r#"{"id": "7"}"#]);
    assert!(!folder.path().join("unused").exists());
}
