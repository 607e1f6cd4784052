//! A strict route may accept each warning about a date, a file, a key or a dropped result, and then
//! does as it is written.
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
            .strict()
            .allow(date_pattern).allow(dropped_result).allow(overwritten_file)
            .log("at ${date:now:hh:mm}")
            .split(lines()) { .to("file:{{folder}}?file_name=last") }
            .multicast() { .set_body("dropped").to("mock:out") }
    };
    let program = Program::on(context, vec![route]).await;
    program.send(order(7, "a\nb")).await.unwrap();
    assert_eq!(program.received("out").await, ["a\nb"]);
    assert_eq!(std::fs::read_to_string(folder.path().join("last")).unwrap(), "b");

    let _: Route = route! {
        from("file:in")
            .strict()
            .allow(unstable_key).allow(default_repository).allow(small_prefetch)
            .set_header("Idempotency-Key", "${exchangeId}")
            .idempotent_consumer(body()) { .aggregate("all", completion_size = 101) { .to("log:batch") } }
    };
    let _: Route = route! {
        from("cron:weekdays?schedule=0 0 6 * * 1-5").strict().allow(weekday_number).log("due")
    };
}
