//! `template!`, for the builders of endpoints.
//!
//! Later releases must compile and run this file unchanged.

use camel_runtime::endpoint::{File, Seda};
use camel_runtime::prelude::*;
use camel_runtime::template;

use crate::program::{Program, order};

#[tokio::test]
async fn with_placeholders_and_values_of_the_message() {
    let folder = tempfile::tempdir().unwrap();
    let context = CamelContext::new();
    context.set_property("folder", folder.path().to_str().unwrap());
    let queue = Seda::new(template!("{{queue:orders}}")).size(template!("{{size:10}}"));
    let file =
        File::new(template!("{{folder}}")).file_name(template!("{{kind:order}}-${header.id}.txt"));
    let routes = vec![
        route! { from("direct:in").to(file).to(queue) },
        route! { from("seda:orders").to("mock:out") },
    ];
    let program = Program::on(context, routes).await;
    program.send(order(7, "a")).await.unwrap();
    assert_eq!(program.received("out").await, ["a"]);
    assert_eq!(std::fs::read_to_string(folder.path().join("order-7.txt")).unwrap(), "a");
}
