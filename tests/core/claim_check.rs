use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use camel_runtime::prelude::*;
use camel_runtime::{Acknowledgement, HandBack, Intake, Source};
use support::{Fault, Faulty, Running, text, with_id};

fn memory() -> Arc<MemoryClaimCheckRepository> {
    Arc::new(MemoryClaimCheckRepository::new())
}

#[tokio::test]
async fn set_stores_the_whole_message_and_leaves_the_key_as_the_body() {
    let running =
        Running::route(route! { from("direct:in").claim_check(Set, "order-${header.id}") }).await;
    let order = with_id(7, "two pallets");
    let ticket = running.send(order.clone()).await.unwrap().input;
    assert_eq!(ticket, with_id(7, "order-7"));
    let stored = running.claim_check_repository("memory").unwrap().get("order-7").await;
    assert_eq!(stored.unwrap(), order);
}

#[tokio::test]
async fn with_no_filter_only_the_body_comes_back() {
    let running = Running::route(route! {
        from("direct:in").claim_check(Set, "${exchangeId}").set_header("id", 8).claim_check(Get, body())
    })
    .await;
    assert_eq!(running.send(with_id(7, "payload")).await.unwrap().input, with_id(8, "payload"));
}

#[tokio::test]
async fn get_leaves_the_payload_and_get_and_remove_takes_it() {
    let payloads = memory();
    payloads.set("k", Message::new("payload")).await.unwrap();
    let key = String::from("k");
    let running = Running::route(route! {
        from("direct:in")
            .claim_check(Get, key.clone(), repository = payloads).to("mock:out")
            .claim_check(GetAndRemove, key, repository = payloads).to("mock:out")
    })
    .await;
    running.send(Message::default()).await.unwrap();
    assert_eq!(running.bodies("out"), ["payload", "payload"]);
    assert!(payloads.is_empty());
}

#[tokio::test]
async fn push_and_pop_are_last_in_first_out() {
    let running = Running::route(route! {
        from("direct:in")
            .claim_check(Push, header("id")).to("mock:out")
            .set_body("second").claim_check(Push, header("id"))
            .claim_check(Pop, header("id")).to("mock:out")
            .claim_check(Pop, header("id")).to("mock:out")
    })
    .await;
    running.send(with_id(7, "first")).await.unwrap();
    assert_eq!(running.bodies("out"), ["7", "second", "first"]);
}

#[tokio::test]
async fn a_dangling_ticket_is_a_route_error_and_an_outage_is_not() {
    let payloads = Faulty::over(MemoryClaimCheckRepository::new());
    payloads.set("known", Message::new("payload")).await.unwrap();
    for (call, route) in [
        ("get", route! { from("direct:in").claim_check(Get, body(), repository = payloads) }),
        (
            "get_and_remove",
            route! { from("direct:in").claim_check(GetAndRemove, body(), repository = payloads) },
        ),
        ("pop", route! { from("direct:in").claim_check(Pop, body(), repository = payloads) }),
    ] {
        let running = Running::route(route).await;
        let error = running.send(Message::new("unknown")).await.unwrap_err();
        assert!(
            matches!(&error, CamelError::RouteError(text) if text.contains("unknown")),
            "{error:?}"
        );
        payloads.fail(call, Fault::Outage, 1);
        let error = running.send(Message::new("known")).await.unwrap_err();
        assert!(matches!(error, CamelError::Repository(_)), "{error:?}");
    }
}

#[tokio::test]
async fn what_a_failed_exchange_took_is_put_back_in_order() {
    let payloads = memory();
    payloads.set("k", with_id(1, "single")).await.unwrap();
    for body in ["bottom", "top"] {
        payloads.push("k", Message::new(body)).await.unwrap();
    }
    let running = Running::route(route! {
        from("direct:in")
            .claim_check(GetAndRemove, "k", repository = payloads)
            .claim_check(Pop, "k", repository = payloads)
            .claim_check(Pop, "k", repository = payloads)
            .fail("later")
    })
    .await;
    running.send(Message::default()).await.unwrap_err();
    assert_eq!(payloads.get("k").await.unwrap(), with_id(1, "single"));
    for body in ["top", "bottom"] {
        assert_eq!(text(&payloads.pop("k").await.unwrap()), body);
    }
}

#[tokio::test]
async fn a_failed_exchange_leaves_nothing_that_its_route_would_have_taken() {
    let payloads = memory();
    for route in [
        route! {
            from("direct:in").allow(unreachable_step)
                .claim_check(Set, header("id"), repository = payloads).fail("between")
                .claim_check(GetAndRemove, "${header.id}", repository = payloads)
        },
        route! {
            from("direct:in").allow(unreachable_step)
                .claim_check(Set, "${exchangeId}", repository = payloads).fail("between")
                .claim_check(GetAndRemove, body(), repository = payloads)
        },
        route! {
            from("direct:in").claim_check(Set, header("id"), repository = payloads)
                .claim_check(GetAndRemove, header("id"), repository = payloads).fail("after")
        },
    ] {
        Running::route(route).await.send(with_id(1, "payload")).await.unwrap_err();
        assert!(payloads.is_empty());
    }
}

#[tokio::test]
async fn a_payload_whose_ticket_may_be_out_survives_a_failure() {
    let payloads = memory();
    let running = Running::route(route! {
        from("direct:in").claim_check(Set, header("id"), repository = payloads).to("mock:queue").fail("later")
    })
    .await;
    running.send(with_id(1, "payload")).await.unwrap_err();
    assert_eq!(text(&payloads.get("1").await.unwrap()), "payload");
}

#[tokio::test]
async fn a_ticket_sent_from_a_branch_that_will_not_take_it_back_stays_good() {
    let payloads = memory();
    let running = Running::route(route! {
        from("direct:in").allow(unreachable_step).claim_check(Set, header("id"), repository = payloads)
            .filter("${header.id} == 1") { .to("mock:queue") }
            .fail("later")
            .filter("${header.id} != 1") { .claim_check(GetAndRemove, header("id"), repository = payloads) }
    })
    .await;
    for id in [1, 2] {
        running.send(with_id(id, "payload")).await.unwrap_err();
    }
    assert_eq!(text(&payloads.get("1").await.unwrap()), "payload");
    assert_eq!(payloads.len(), 1);
}

#[tokio::test]
async fn a_payload_that_was_read_for_removal_and_then_overwritten_is_put_back() {
    let payloads = memory();
    payloads.set("1", Message::new("original")).await.unwrap();
    let running = Running::route(route! {
        from("direct:in")
            .claim_check(Get, header("id"), repository = payloads, remove_on_success = true)
            .set_body("changed")
            .claim_check(Set, header("id"), repository = payloads)
            .claim_check(GetAndRemove, header("id"), repository = payloads)
            .fail("later")
    })
    .await;
    running.send(with_id(1, "")).await.unwrap_err();
    assert_eq!(text(&payloads.get("1").await.unwrap()), "original");
}

/// Delivers one ticket until an acknowledgement gets through, and refuses the first.
struct Forgetful(tokio::sync::mpsc::Sender<()>, Arc<AtomicBool>);

struct Answer(tokio::sync::oneshot::Sender<bool>, Arc<AtomicBool>);

impl Source for Forgetful {
    fn uri(&self) -> String {
        "forgetful:tickets".into()
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        loop {
            let (answer, acknowledged) = tokio::sync::oneshot::channel();
            intake.deliver(Message::new("k"), Answer(answer, self.1.clone())).await?;
            if acknowledged.await? {
                return Ok(self.0.send(()).await?);
            }
        }
    }
}

#[async_trait]
impl Acknowledgement for Answer {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        let gets_through = self.1.swap(true, SeqCst);
        self.0.send(gets_through).unwrap();
        if gets_through { Ok(()) } else { Err("the connection dropped".into()) }
    }

    async fn hand_back(self: Box<Self>, reason: HandBack) -> Result<(), BoxError> {
        panic!("handed back: {reason:?}");
    }
}

#[tokio::test]
async fn remove_on_success_deletes_only_after_a_good_acknowledgement() {
    let (payloads, context) = (memory(), CamelContext::new());
    payloads.set("k", Message::new("payload")).await.unwrap();
    let (finished, mut until) = tokio::sync::mpsc::channel(1);
    let route = route! {
        from(Forgetful(finished, Arc::default()))
            .claim_check(Get, body(), repository = payloads, remove_on_success = true)
            .to("mock:out")
    };
    context.add_route(route).unwrap();
    context.run_until(until.recv()).await.unwrap();
    assert_eq!(support::bodies(&context.mock("out")), ["payload", "payload"]);
    assert!(payloads.is_empty());
    assert_eq!(context.incidents().failed_acknowledgements, 1);
}

#[tokio::test]
async fn remove_on_success_keeps_the_payload_of_a_failed_exchange() {
    let payloads = memory();
    payloads.set("k", Message::new("payload")).await.unwrap();
    let running = Running::route(route! {
        from("direct:in").claim_check(Get, body(), repository = payloads, remove_on_success = true).fail("no")
    })
    .await;
    running.send(Message::new("k")).await.unwrap_err();
    assert_eq!(payloads.len(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn of_a_thousand_racing_tasks_one_takes_the_payload() {
    let payloads = memory();
    let running = Running::route(route! {
        from("direct:in").claim_check(GetAndRemove, body(), repository = payloads).to("mock:out")
    })
    .await;
    let keys = ["a", "b", "c", "d", "e"];
    for key in keys {
        payloads.set(key, Message::new(key)).await.unwrap();
        let sends: Vec<_> = (0..1000).map(|_| running.spawn(Message::new(key))).collect();
        for send in sends {
            assert!(matches!(send.await.unwrap(), Ok(_) | Err(CamelError::RouteError(_))));
        }
    }
    assert_eq!(running.bodies("out"), keys);
}

/// Apache Camel gives the same results as these.
mod exchange_scope {
    use super::*;

    #[tokio::test]
    async fn get_restores_each_time_and_set_leaves_the_body() {
        let running = Running::route(route! {
            from("direct:in")
                .claim_check(Set, "foo", scope = Exchange).to("mock:out")
                .set_body("B").claim_check(Get, "foo", scope = Exchange).to("mock:out")
                .set_body("C").claim_check(Get, "foo", scope = Exchange).to("mock:out")
        })
        .await;
        running.send(Message::new("H")).await.unwrap();
        assert_eq!(running.bodies("out"), ["H", "H", "H"]);
    }

    #[tokio::test]
    async fn a_missing_key_or_an_empty_stack_does_nothing() {
        let running = Running::route(route! {
            from("direct:in")
                .claim_check(Set, "foo", scope = Exchange)
                .set_body("B").claim_check(GetAndRemove, "foo", scope = Exchange).to("mock:out")
                .set_body("C").claim_check(GetAndRemove, "foo", scope = Exchange).to("mock:out")
                .claim_check(Pop, scope = Exchange).to("mock:out")
        })
        .await;
        running.send(Message::new("H")).await.unwrap();
        assert_eq!(running.bodies("out"), ["H", "C", "C"]);
    }

    #[tokio::test]
    async fn each_exchange_has_its_own_store() {
        let running = Running::route(route! {
            from("direct:in")
                .claim_check(Get, "${header.id}", scope = Exchange)
                .claim_check(Set, "${header.id}", scope = Exchange)
                .set_body("B")
                .claim_check(Get, "${header.id}", scope = Exchange)
        })
        .await;
        for body in ["first", "second"] {
            assert_eq!(running.reply(with_id(1, body)).await, body);
        }
        assert!(running.send(Message::new("no id")).await.is_err());
    }

    #[tokio::test]
    async fn the_stack_does_not_disturb_the_keys() {
        let running = Running::route(route! {
            from("direct:in")
                .claim_check(Set, "a", scope = Exchange).set_body("B").claim_check(Set, "b", scope = Exchange)
                .set_body("C").claim_check(Push, scope = Exchange).set_body("D")
                .claim_check(Pop, scope = Exchange).to("mock:out")
                .claim_check(Get, "a", scope = Exchange).to("mock:out")
                .claim_check(Get, "b", scope = Exchange).to("mock:out")
        })
        .await;
        running.send(Message::new("H")).await.unwrap();
        assert_eq!(running.bodies("out"), ["C", "H", "B"]);
    }

    macro_rules! assert_pop {
        ($($filter:literal)? => $expected:literal) => {
            let running = Running::route(route! {
                from("direct:in").allow(missing_name)
                    .set_header("bar", "x").claim_check(Push, scope = Exchange)
                    .set_body("B").set_header("foo", 456).set_header("bar", "y").set_header("car", "u")
                    .claim_check(Pop, scope = Exchange $(, filter = $filter)?)
                    .set_body("${body} ${header.foo} ${header.bar} ${header.car}")
            })
            .await;
            let sent = Message::new("H").with_header("foo", 123).with_header("car", "t");
            assert_eq!(running.reply(sent).await, $expected);
        };
    }

    #[tokio::test]
    async fn pop_restores_everything_or_what_its_filter_names() {
        assert_pop!(=> "H 123 x t");
        assert_pop!("body" => "H 456 y u");
        assert_pop!("headers" => "B 123 x t");
        assert_pop!("header:(foo|bar)" => "B 123 x u");
        assert_pop!("-body,-header:bar" => "B 123 y t");
        assert_pop!("-body,--header:bar" => "B 123  t");
    }
}
