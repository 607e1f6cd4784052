use support::Running;

use super::*;

#[tokio::test]
async fn the_parts_of_a_typed_body_are_its_items_and_need_no_json() {
    let running = Running::route(route! {
        from("direct:in")
            .body_as(Vec<Order>)
            .split(body(), collect = true) {
                .split(|order| &order.lines) { .to("mock:borrowed") }
                .split(|order| order.lines.clone().into_iter().map(|line| line.cents), threads = 2) { .validate(|cents| *cents > 0) }
                .split("${body.lines}", collect = true) { .map(|line| line.cents) }
                .map(|cents| cents.iter().sum::<u64>())
            }
            .map(|totals| totals.into_iter().sum::<u64>())
    })
    .await;
    assert_eq!(running.reply(Message::new(format!("[{ORDER},{ORDER}]"))).await, "700");
    assert_eq!(counts(), Counts { parsed: 2, written: 0, cloned: 2 });
    assert_eq!(running.mock("borrowed").received_as::<Line>().unwrap()[..2], order_value().lines);
}

#[tokio::test]
async fn an_untyped_array_is_split_by_body_and_into_types_each_part() {
    let running = Running::route(route! {
        from("direct:in").split(body(), into = Order, collect = true) { .map(invoice) }.map(|invoices| invoices[0].total)
    })
    .await;
    assert_eq!(running.reply(Message::new(format!("[{ORDER}]"))).await, "350");
}

fn is_full(batch: &[Order]) -> bool {
    batch.len() == 2
}

#[tokio::test(start_paused = true)]
async fn a_batch_is_a_vec_and_its_inputs_go_on_as_they_were() {
    let running = Running::route(route! {
        from("direct:in")
            .body_as(Order)
            .aggregate(|order| &order.customer_id, completion = |order| order.id == 8) {
                .validate(is_full)
                .set_header("last", "${body[last].id}")
                .map(|orders| orders.into_iter().map(invoice).collect::<Vec<_>>())
                .to("mock:batches")
            }
            .aggregate("all", completion_size = 2, combine = lines()) { .to("mock:lines") }
            .map(|order| order.id)
    })
    .await;
    let eighth = ORDER.replace(":7,", ":8,");
    let first = running.spawn(order());
    tokio::task::yield_now().await;
    assert_eq!(running.reply(Message::new(&eighth)).await, "8");
    first.await.unwrap().unwrap();
    assert_eq!(
        running.bodies("batches"),
        [format!("[{INVOICE},{}]", INVOICE.replace(":7,", ":8,"))]
    );
    assert_eq!(running.bodies("lines"), [format!("{ORDER}\n{eighth}\n")]);
}

#[tokio::test]
async fn each_copy_of_a_multicast_gets_the_value_whatever_the_others_do_with_theirs() {
    let running = Running::route(route! {
        from("direct:in")
            .body_as(Order)
            .multicast() { .map(|order| order.lines).to("mock:copy").map(invoice) }
            .multicast(parallel = true, collect = true) { .map(|invoice| invoice.order).map(|invoice| invoice.total) }
            .map(|numbers| numbers[0] + numbers[1])
            .multicast(collect = true) { .map(|sum| sum + 1).map(|sum| sum.to_string()) }
    })
    .await;
    assert_eq!(running.reply(order()).await, r#"[358,"357"]"#);
    assert_eq!(running.bodies("copy"), [ORDER]);
}

#[tokio::test]
async fn values_that_came_from_no_text_count_towards_the_limit_of_collect() {
    let running = Running::route(route! {
        from("direct:in").body_as(usize).split(|count| (0..*count).map(|_| "x".repeat(1 << 20)), collect = true) { .log(Trace, "a part") }
    })
    .await;
    assert!(matches!(running.send(Message::new("65")).await, Err(CamelError::LimitExceeded(_))));
}
