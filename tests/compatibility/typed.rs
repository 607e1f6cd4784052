//! Typed bodies.
//!
//! Later releases must compile and run this file unchanged.

use camel_runtime::endpoint::Direct;
use camel_runtime::prelude::*;
use camel_runtime::{Fragment, Ticket};
use serde::{Deserialize, Serialize};

use crate::program::Program;

#[derive(Clone, Deserialize, Serialize)]
struct Line {
    name: String,
    total: f64,
}

const TOTAL: Direct<Vec<Line>, f64> = Direct::typed("total");

fn doubled() -> Fragment<Line, Line> {
    steps! { .body_as(Line).map(|line, factor| Line { total: line.total * factor, ..line }, state = 2.0) }
}

#[tokio::test]
async fn a_typed_body_goes_through_fragments_claim_checks_and_calls() {
    let context = CamelContext::new();
    context
        .add_route(
            route! { from(TOTAL).map(|lines| lines.iter().map(|line| line.total).sum::<f64>()) },
        )
        .unwrap();
    context
        .add_route(route! {
            from("direct:in")
                .body_as(Vec<Line>, format = json())
                .split(body(), collect = true) {
                    .claim_check(Set, "line-${body.name}")
                    .validate(|ticket: &Ticket<Line>, _| ticket.key() == "line-a")
                    .claim_check(GetAndRemove, body())
                    .step(doubled())
                }
                .enrich(TOTAL, reply = f64, combine = |lines, total| format!("{} {total}", lines.len()))
                .to("mock:out")
        })
        .unwrap();
    let input = context.producer(endpoint!("direct:in")).unwrap();
    let total = context.typed_producer(TOTAL).unwrap();
    context.start().await.unwrap();
    input.send(Message::new(r#"[{"name":"a","total":1.25}]"#)).await.unwrap();
    assert_eq!(context.mock("out").received_as::<String>().unwrap(), ["1 2.5"]);
    let lines = vec![Line { name: "b".into(), total: 0.5 }];
    assert_eq!(total.call(lines).await.unwrap().to_string(), "0.5");
}

#[tokio::test]
async fn csv_is_read_into_a_type() {
    let program = Program::of(route! {
        from("direct:in")
            .split(csv_records(decimal = Comma), into = Line) { .to("mock:out") }
            .body_as(Vec<Line>, format = csv(columns = ["name", "total"], numbers = ["total"], delimiter = ';', decimal = Comma, encoding = "windows-1252", max_length = "1MiB"))
            .marshal(csv(columns = ["total", "name"]))
            .body_as(Vec<Line>, format = csv(decimal = Point, max_length = 1 << 20))
    })
    .await;
    assert_eq!(
        program.answer(Message::new("Name;Total\nx;1,50\n")).await,
        r#"[{"name":"x","total":1.5}]"#
    );
    assert_eq!(program.received("out").await, [r#"{"name":"x","total":1.5}"#]);
}

#[tokio::test]
async fn a_strict_route_may_allow_a_path_after_its_typed_stretch() {
    let program = Program::of(route! {
        from("direct:in").strict().allow(unchecked_path).body_as(Line).marshal(json()).set_body("${body.name}")
    })
    .await;
    assert_eq!(program.answer(Message::new(r#"{"name":"a","total":1}"#)).await, "a");
}
