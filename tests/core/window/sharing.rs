//! Steps that share a sink or a store, in the window's route and in those that it calls.

use support::Flaky;

use super::*;

type Payloads = Arc<MemoryClaimCheckRepository>;

/// Runs the routes until the broker is empty, and says how long that took.
async fn drain_all(
    broker: &MemoryBroker,
    routes: impl IntoIterator<Item = Route>,
) -> (CamelContext, Duration) {
    let (context, began) = (CamelContext::new(), Instant::now());
    for route in routes {
        context.add_route(route).unwrap();
    }
    context.start().await.unwrap();
    broker.drained().await;
    (context, began.elapsed())
}

/// Each message has its body, and the header `key`.
fn broker_with_keys(messages: &[(&str, &str)]) -> MemoryBroker {
    let broker = MemoryBroker::default();
    for (body, key) in messages {
        broker.publish(with_id(*body, body).with_header("key", *key));
    }
    broker
}

#[tokio::test(start_paused = true)]
async fn a_payload_that_a_called_route_stores_is_not_overwritten() {
    macro_rules! check {
        ([$($call:tt)*] $($options:tt)*) => {{
            let broker = broker_with_keys(&[("1", "a"), ("2", "a"), ("3", "b"), ("4", "a")]);
            let payloads = Payloads::default();
            let routes = [
                route! {
                    from(broker.clone()).window(4).dead_letter("mock:dead") $($call)* .to(Topic::default())
                        .claim_check(GetAndRemove, header("key"), repository = payloads).to("mock:out")
                },
                route! { from("direct:between").to("direct:store") },
                route! {
                    from("direct:store") $($options)* .claim_check(Set, header("key"), repository = payloads)
                },
            ];
            let (context, _) = drain_all(&broker, routes).await;
            assert_eq!(mocked(&context, "out"), ["1", "2", "3", "4"], stringify!($($call)* $($options)*));
        }};
    }
    check!([.to("direct:store")]);
    check!([.to("direct:between")]);
    check!([.to("direct:store")].window(2));
    check!([.recipient_list(constant("direct:store"), ["direct:store"], parallel = true)]);
}

#[tokio::test(start_paused = true)]
async fn a_later_message_does_not_come_to_a_payload_first_by_another_branch() {
    let broker = broker_with_keys(&[("old", "a"), ("read", "a"), ("new", "a")]);
    let payloads = Payloads::default();
    let route = route! {
        from(broker.clone()).window(4).dead_letter("mock:dead")
            .choice() {
                .when("${body} != 'read'") { .claim_check(Set, header("key"), repository = payloads) }
                .otherwise() { .to(Topic::default()).claim_check(Get, header("key"), repository = payloads).to("mock:read") }
            }
    };
    let (context, _) = drain_all(&broker, [route]).await;
    assert_eq!(mocked(&context, "read"), ["old"]);
}

#[tokio::test(start_paused = true)]
async fn a_key_that_changes_on_the_way_is_refused_for_every_message() {
    let (broker, payloads) = (broker_with(numbers(8)), Payloads::default());
    for number in 1..=8 {
        payloads.set(&number.to_string(), Message::new("old")).await.unwrap();
    }
    let next = |exchange: &Exchange| exchange.input.headers.parse::<u32>("id").unwrap() + 1;
    let route = route! {
        from(broker.clone()).window(2).dead_letter("mock:dead")
            .claim_check(Set, header("id"), repository = payloads).to(Topic::default())
            .set_header("id", move |exchange| next(exchange))
            .claim_check(Get, header("id"), repository = payloads).to("mock:out")
    };
    let (context, _) = drain_all(&broker, [route]).await;
    assert_eq!(mocked(&context, "out"), [""; 0]);
    assert_eq!(mocked(&context, "dead"), numbers(8));
    for dead in context.mock("dead").received() {
        let error: String = dead.headers.parse("CamelFailureError").unwrap();
        assert!(error.contains("put a key that changes in a header of its own"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_skips_a_set_does_not_read_what_a_later_one_stores() {
    let broker = broker_with_keys(&[("s", "a"), ("a large body", "a")]);
    let payloads = Payloads::default();
    payloads.set("a", Message::new("old")).await.unwrap();
    let route = route! {
        from(broker.clone()).window(4).dead_letter("mock:dead")
            .claim_check(Set, header("key"), repository = payloads, min_size = "8B").to(Topic::default())
            .claim_check(Get, header("key"), repository = payloads).to("mock:out")
    };
    let (context, _) = drain_all(&broker, [route]).await;
    assert_eq!(mocked(&context, "out"), ["old", "a large body"]);
}

#[tokio::test(start_paused = true)]
async fn a_sink_of_both_a_called_route_and_its_caller_keeps_the_order() {
    let broker = broker_with(["a", "b"]);
    let routes = [
        route! { from(broker.clone()).window(4).to("direct:called").to(Topic::default()).to("mock:out") },
        route! { from("direct:called").to("mock:out") },
    ];
    let (context, _) = drain_all(&broker, routes).await;
    assert_eq!(mocked(&context, "out"), ["a", "a", "b", "b"]);
}

#[tokio::test(start_paused = true)]
async fn a_consumer_in_a_called_route_sees_each_earlier_message_settled() {
    macro_rules! blocks_run {
        ($bodies:expr, $($option:tt)*) => {{
            let broker = broker_with_keys(&$bodies.map(|body| (body, "same")));
            let routes = [
                route! { from(broker.clone()).window(4).dead_letter("mock:dead").to("direct:called").to(Topic::default()) },
                route! { from("direct:called").idempotent_consumer(header("key"), $($option)*) { .to("mock:new") } },
            ];
            mocked(&drain_all(&broker, routes).await.0, "new")
        }};
    }
    assert_eq!(blocks_run!(["first", "second"], eager = false), ["first"]);
    assert_eq!(blocks_run!(["bad", "second"], in_flight = Skip), ["bad", "second"]);
}

#[tokio::test(start_paused = true)]
async fn a_dead_letters_route_reads_its_own_messages_payload() {
    let broker = broker_with_keys(&[("first", "a"), ("second", "a")]);
    let payloads = Payloads::default();
    let routes = [
        route! {
            from(broker.clone()).window(4).dead_letter("direct:failed")
                .timeout("1s") { .claim_check(Set, header("key"), repository = payloads) }
                .to(Topic::default()).step(Flaky::failing(1))
        },
        route! { from("direct:failed").claim_check(Get, header("key"), repository = payloads).to("mock:dead") },
    ];
    let (context, _) = drain_all(&broker, routes).await;
    assert_eq!(mocked(&context, "dead"), ["first"]);
}

#[tokio::test(start_paused = true)]
async fn a_payload_that_a_called_routes_dead_letter_stores_is_not_deleted_by_an_earlier_message() {
    let broker = broker_with_keys(&[("first", "a"), ("bad", "a")]);
    let (keys, payloads) = (Arc::new(Remote::default()), Payloads::default());
    payloads.set("a", Message::new("old")).await.unwrap();
    let routes = [
        route! { from(broker.clone()).window(4).idempotent_consumer(body(), repository = keys) { .to("direct:work") } },
        route! {
            from("direct:work").dead_letter("direct:failed").validate("${body} != 'bad'")
                .claim_check(Get, header("key"), repository = payloads, remove_on_success = true)
        },
        route! { from("direct:failed").claim_check(Set, header("key"), repository = payloads) },
    ];
    drain_all(&broker, routes).await.0.stop().await.unwrap();
    assert_eq!(text(&payloads.get("a").await.unwrap()), "bad");
}

#[tokio::test(start_paused = true)]
async fn a_handler_of_a_step_inside_a_block_waits_for_earlier_messages() {
    macro_rules! handled_with {
        ($($block:tt)*) => {{
            let broker = broker_with(["bad", "early"]);
            let route = route! {
                from(broker.clone()).window(4).on_exception(CamelError, handled = true) { .to("mock:handled") }
                    $($block)* { .validate("${body} != 'early'") }.to(Topic::default())
            };
            mocked(&drain_all(&broker, [route]).await.0, "handled")
        }};
    }
    assert_eq!(handled_with!(.loop(2)), ["bad", "early"]);
    assert_eq!(handled_with!(.timeout("5ms")), ["bad", "early"]);
}

#[tokio::test(start_paused = true)]
async fn calls_still_overlap_if_no_two_messages_have_one_key() {
    let (broker, payloads) = (broker_with(numbers(20)), Payloads::default());
    let routes = [
        route! {
            from(broker.clone()).window(20).dead_letter("direct:failed")
                .to("direct:store").to(Topic::default()).to("direct:restore").to("mock:out")
        },
        route! {
            from("direct:store").idempotent_consumer(body()) { .to("mock:new") }
                .claim_check(Set, "order-${header.id}", repository = payloads)
        },
        route! {
            from("direct:restore").claim_check(GetAndRemove, body(), repository = payloads)
                .claim_check(Set, "copy-${header.id}", repository = payloads)
                .claim_check(Get, "copy-${header.id}", repository = payloads)
        },
        route! { from("direct:failed").to("mock:dead") },
    ];
    let (context, took) = drain_all(&broker, routes).await;
    assert_eq!((mocked(&context, "out"), took), (numbers(20), ROUND_TRIP));
}
