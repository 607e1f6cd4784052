use camel_runtime::Ticket;
use support::Running;

use super::*;

fn key_of(order: &Order) -> String {
    format!("order-{}", order.id)
}

#[tokio::test]
async fn a_ticket_is_sent_as_its_key_and_restoring_gives_the_type_again() {
    let running = Running::route(route! {
        from("direct:in")
            .body_as(Order)
            .set_header("id", "${body.id}")
            .claim_check(Set, key_of)
            .to("mock:ticket")
            .claim_check(Get, body())
            .set_header("lines", |order| order.lines.len())
            .claim_check(Push, "stack-${header.id}")
            .map(|ticket| ticket.key().len())
            .claim_check(Pop, "stack-${header.id}")
            .claim_check(Set, "mine", scope = Exchange)
            .map(|order| order.id)
            .claim_check(Get, "mine", scope = Exchange)
            .map(invoice)
    })
    .await;
    assert_eq!(running.reply(order()).await, INVOICE);
    assert_eq!(running.bodies("ticket"), ["order-7"]);
}

#[tokio::test]
async fn another_route_redeems_a_ticket_whatever_its_key_looks_like() {
    let running = Running::routes([
        route! { from("direct:in").body_as(Order).claim_check(Set, header("key")).to("direct:redeem") },
        route! { from("direct:redeem").body_as(Ticket<Order>).claim_check(GetAndRemove, body()).map(invoice) },
    ])
    .await;
    for key in ["k", "12", "null", r#""quoted""#] {
        assert_eq!(running.reply(order().with_header("key", key)).await, INVOICE);
    }
}

#[tokio::test]
async fn with_min_size_the_type_is_back_after_ticket_whether_or_not_it_was_stored() {
    let running = Running::route(route! {
        from("direct:in")
            .body_as(Vec<u32>)
            .claim_check(Set, "${exchangeId}", min_size = "8B")
            .to("mock:between")
            .claim_check(GetAndRemove, ticket())
            .map(|numbers| numbers.len())
    })
    .await;
    assert_eq!(running.reply(Message::new("[1]")).await, "1");
    assert_eq!(running.reply(Message::new("[1,2,3,4]")).await, "4");
    let between = running.bodies("between");
    assert_eq!((between[0].as_str(), between[1].len()), ("[1]", 32));
}

#[tokio::test]
async fn a_failure_while_the_body_is_a_ticket_removes_the_payload() {
    let payloads = std::sync::Arc::new(MemoryClaimCheckRepository::default());
    let running = Running::route(route! {
        from("direct:in")
            .body_as(Order)
            .claim_check(Set, key_of, repository = payloads)
            .map(|ticket| if ticket.key().is_empty() { Ok(ticket) } else { Err("no credit") })
            .claim_check(GetAndRemove, body(), repository = payloads)
    })
    .await;
    running.send(order()).await.unwrap_err();
    assert!(payloads.get("order-7").await.is_err());
}

#[tokio::test]
async fn a_read_under_another_key_is_not_taken_for_the_tickets_payload() {
    let running = Running::routes([
        route! { from("direct:in").to("direct:store").body_as(Order).claim_check(Set, "order-${body.id}").claim_check(Get, header("other")) },
        route! { from("direct:store").set_property("order", body()).set_body(constant(INVOICE)).claim_check(Set, header("other")).set_body(property("order")) },
    ])
    .await;
    assert_eq!(running.reply(order().with_header("other", "invoice")).await, INVOICE);
}

#[tokio::test]
async fn any_json_value_and_every_digit_of_a_float_come_back() {
    let running = Running::route(route! {
        from("direct:in").body_as(serde_json::Value).claim_check(Set, "${exchangeId}").claim_check(GetAndRemove, body())
    })
    .await;
    for json in [r#""123""#, r#""""#, r#""word""#, "[51.248178375505404,0.21291890726713458]"] {
        assert_eq!(running.reply(Message::new(json)).await, json);
    }
}
