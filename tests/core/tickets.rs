//! `min_size` and `ticket()`.

use std::io::Cursor;

use camel_runtime::BodyStream;
use camel_runtime::prelude::*;
use support::{Running, text, with_id};

async fn there_and_back() -> Running {
    Running::route(route! {
        from("direct:in")
            .claim_check(Set, "order-${header.id}", min_size = "4B")
            .to("mock:queue")
            .claim_check(Get, ticket(), remove_on_success = true)
    })
    .await
}

#[tokio::test]
async fn only_what_is_large_is_checked_in_and_all_come_out_as_they_were() {
    let running = there_and_back().await;
    for body in ["", "abc", "abcd", "éé"] {
        assert_eq!(running.send(with_id(1, body)).await.unwrap().input, with_id(1, body));
    }
    assert_eq!(running.bodies("queue"), ["", "abc", "order-1", "order-1"]);
    assert!(running.claim_check_repository("memory").unwrap().get("order-1").await.is_err());
}

#[tokio::test]
async fn a_stream_is_measured_and_stays_whole() {
    let running = there_and_back().await;
    for body in ["abc", "abcde"] {
        let back = running
            .send(Message::new(BodyStream::once(Cursor::new(body), 100)).with_header("id", 1))
            .await
            .unwrap();
        assert_eq!(text(&back.input), body);
    }
    assert_eq!(running.bodies("queue"), ["abc", "order-1"]);
}

#[tokio::test]
async fn a_ticket_whose_payload_has_gone_is_a_route_error() {
    let running = Running::route(route! { from("direct:in").claim_check(Get, ticket()) }).await;
    let sent =
        running.send(Message::new("gone").with_header("CamelClaimCheckTicket", "gone")).await;
    assert!(matches!(sent, Err(CamelError::RouteError(_))), "{sent:?}");
}
