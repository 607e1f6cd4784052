use std::io::Cursor;
use std::sync::Arc;
use std::time::Duration;

use camel_runtime::BodyStream;
use camel_runtime::prelude::*;
use support::{Flaky, Latch, Running, with_id};
use tokio::io::AsyncReadExt;
use tokio::time::sleep;

#[tokio::test]
async fn each_part_knows_its_index_and_line_and_the_route_goes_on_with_the_original() {
    let running = Running::route(route! {
        from("direct:in").split(lines()) {
            .set_body("${header.id}:${exchangeProperty.CamelSplitIndex}:${exchangeProperty.CamelSplitLine}:${body}")
            .set_header("id", "changed").to("mock:parts").stop()
        }
        .set_body("${header.id} ${body}")
    })
    .await;
    let text = "\u{feff}a\r\n\r\n b\rc\n \nd";
    assert_eq!(running.reply(with_id(7, text)).await, format!("7 {text}"));
    assert_eq!(running.bodies("parts"), ["7:0:1:a", "7:1:3: b", "7:2:4:c", "7:3:6:d"]);
}

fn numbers(exchange: &Exchange) -> Result<Vec<u32>, CamelError> {
    exchange.input.body.json()
}

#[tokio::test]
#[allow(deprecated, reason = "the test needs no step in the block")]
async fn every_kind_of_splitter() {
    let order = r#"{"items": ["a", {"id": 1234567890123456789012345}, 1.50]}"#;
    for (route, sent, collected) in [
        (
            route! { from("direct:in").split(delimiter("::"), collect = true) {} },
            "a::b:c::",
            r#"["a","b:c"]"#,
        ),
        (
            route! { from("direct:in").split(json_path("$.items[*]"), collect = true) {} },
            order,
            r#"["a",{"id": 1234567890123456789012345},1.50]"#,
        ),
        (
            route! { from("direct:in").split("${body.items}", collect = lines()).set_body("x") },
            order,
            "x\nx\nx\n",
        ),
        (route! { from("direct:in").split(numbers, collect = true) {} }, "[]", "[]"),
        (
            route! { from("direct:in").split(|exchange| Ok(0..exchange.input.body.json::<u8>()?), collect = true) {} },
            "3",
            "[0,1,2]",
        ),
        (
            route! { from("direct:in").split(|_| tokio_stream::iter(["a", "b"]), collect = |all| Ok(Message::new(all.len()))) {} },
            "",
            "2",
        ),
    ] {
        assert_eq!(Running::route(route).await.reply(Message::new(sent)).await, collected);
    }
    let running = Running::route(route! { from("direct:in").split(json_path("$.itmes")) {} }).await;
    assert!(
        running.send(Message::new(order)).await.unwrap_err().to_string().contains("not an array")
    );
}

#[tokio::test(start_paused = true)]
async fn a_policy_retries_only_the_failed_part_and_a_callers_policy_retries_the_call() {
    for (stop_on_error, parts) in [(false, &["1", "3", "1", "3"][..]), (true, &["1", "1"])] {
        let (context, flaky) = (CamelContext::new(), Flaky::broken());
        let route = route! {
            from("seda:in").redelivery(max = 1).to("direct:parts")
        };
        context.add_route(route).unwrap();
        let route = route! {
            from("direct:parts").split(numbers, stop_on_error = stop_on_error)
                .filter("${body} == 2") { .step(flaky.clone()) }.to("mock:parts")
        };
        context.add_route(route).unwrap();
        let source = context.stub("seda:in").unwrap();
        let settled =
            context.run_until(source.send(Message::new("[1,2,3]"))).await.unwrap().unwrap();
        assert!(!settled.is_acknowledged());
        assert_eq!(support::bodies(&context.mock("parts")), parts);
    }
    let flaky = Flaky::failing(2);
    let running = Running::route(route! { from("direct:in").redelivery().split(numbers).to("mock:parts").step(flaky.clone()) }).await;
    running.send(Message::new("[1,2]")).await.unwrap();
    assert_eq!((running.bodies("parts").len(), flaky.runs()), (2, 4));
}

#[tokio::test]
async fn a_handled_part_is_left_out_and_an_unhandled_one_makes_the_parent_a_dead_letter() {
    let running = Running::route(route! {
        from("direct:in").dead_letter("mock:dead")
            .on_exception(CamelError, when = "${body} == 2", handled = true) { .to("mock:aside") }
            .split(numbers, collect = true) { .validate("${body} in '1,3'") }
    })
    .await;
    assert_eq!(running.reply(Message::new("[1,2,3]")).await, "[1,3]");
    running.send(Message::new("[1,4]")).await.unwrap();
    assert_eq!(
        (running.bodies("aside"), running.bodies("dead")),
        (vec!["2".to_owned()], vec!["[1,4]".to_owned()])
    );
}

#[tokio::test(start_paused = true)]
async fn threads_bounds_the_parts_and_collect_keeps_their_order() {
    let running = Running::route(route! {
        from("direct:in").split(numbers, threads = 2, collect = true)
            .process(async |exchange| {
                sleep(Duration::from_millis(exchange.input.body.json()?)).await;
                Ok(())
            })
            .to("mock:parts")
    })
    .await;
    assert_eq!(running.reply(Message::new("[50,20,10,5]")).await, "[50,20,10,5]");
    assert_eq!(running.bodies("parts"), ["20", "10", "5", "50"]);
}

#[tokio::test]
async fn combining_that_fails_or_panics_fails_the_exchange() {
    for route in [
        route! { from("direct:in").split(numbers, threads = 3, collect = |_| Err("no".into())) {}.to("mock:after") },
        route! { from("direct:in").split(numbers, threads = 3, collect = |_| panic!("no")) {}.to("mock:after") },
    ] {
        let running = Running::route(route).await;
        running.send(Message::new("[1,2,3]")).await.unwrap_err();
        assert!(running.bodies("after").is_empty());
    }
}

#[tokio::test]
async fn parts_settle_their_own_keys_and_the_parents_key_is_a_duplicate_to_them() {
    let running = Running::route(route! {
        from("direct:in").idempotent_consumer(header("id"), namespace = "n") {
            .split(numbers) { .idempotent_consumer(body(), namespace = "n") { .to("mock:new") } }
            .fail("later")
        }
    })
    .await;
    for _ in 0..2 {
        running.send(with_id(9, "[1,9,1,2]")).await.unwrap_err();
    }
    assert_eq!(running.bodies("new"), ["1", "2"]);
}

#[tokio::test]
async fn what_a_part_took_is_put_back_if_its_parent_fails() {
    let payloads = Arc::new(MemoryClaimCheckRepository::new());
    for key in ["1", "2"] {
        payloads.set(key, Message::new("payload")).await.unwrap();
    }
    let running =
        Running::route(route! { from("direct:in").split(numbers).claim_check(GetAndRemove, body(), repository = payloads) }).await;
    running.send(Message::new("[1,2,3]")).await.unwrap_err();
    assert_eq!(payloads.len(), 2);
    running.send(Message::new("[1,2]")).await.unwrap();
    assert!(payloads.is_empty());
}

/// Apache Camel gives the same results.
#[tokio::test(start_paused = true)]
async fn each_part_has_a_snapshot_of_the_private_claim_checks() {
    let running = Running::route(route! {
        from("direct:in").claim_check(Set, "original", scope = Exchange)
            .split(delimiter(","), threads = 2) {
                .claim_check(Set, "own", scope = Exchange).claim_check(Push, scope = Exchange).delay("10ms")
                .claim_check(Get, "original", scope = Exchange).to("mock:parents")
                .claim_check(Get, "own", scope = Exchange).to("mock:got")
                .set_body("other").claim_check(Pop, scope = Exchange).to("mock:popped")
                .claim_check(Set, "original", scope = Exchange)
            }
            .set_body("other").claim_check(Get, "original", scope = Exchange)
    })
    .await;
    assert_eq!(running.reply(Message::new("P,Q")).await, "P,Q");
    assert_eq!(running.bodies("parents"), ["P,Q", "P,Q"]);
    for mut own in [running.bodies("got"), running.bodies("popped")] {
        own.sort();
        assert_eq!(own, ["P", "Q"]);
    }
}

#[tokio::test(start_paused = true)]
async fn cancelling_the_parent_frees_the_keys_of_its_running_parts() {
    for threads in [1, 3] {
        let (context, work) =
            (CamelContext::builder().stop_timeout(Duration::from_secs(1)).build(), Latch::closed());
        let route = route! { from("direct:in").split(numbers, threads = threads).idempotent_consumer(body()).step(work.clone()) };
        let running = Running::on(context, [route]).await;
        let sent = running.spawn(Message::new("[1,2,3,4]"));
        work.reached_by(threads).await;
        running.stop().await.unwrap_err();
        assert!(matches!(sent.await.unwrap(), Err(CamelError::Cancelled)));
        for key in ["1", "2", "3"] {
            assert!(!running.idempotent_repository("memory").unwrap().contains(key).await.unwrap());
        }
    }
}

#[tokio::test]
async fn a_stream_is_never_loaded_even_under_a_policy_and_an_endless_line_is_refused() {
    let running = Running::route(route! {
        from("direct:in").redelivery().dead_letter("mock:dead").split(lines(max_length = "1KiB")).to("mock:parts")
    })
    .await;
    let open = || async { Ok(Cursor::new("é\n".repeat(50_000)).chain(tokio::io::repeat(b'x'))) };
    running.send(Message::new(BodyStream::reopening(open, 1))).await.unwrap();
    assert!(running.bodies("parts") == vec!["é"; 50_000]);
    let error =
        running.mock("dead").received()[0].headers.parse::<String>("CamelFailureError").unwrap();
    assert!(error.starts_with("line 50001") && error.contains("`max_length` of 1024"), "{error}");
}

#[tokio::test]
async fn a_json_array_is_streamed_past_what_surrounds_it_and_a_bad_end_fails_the_parent() {
    let running = Running::route(route! {
        from("direct:in").split(json_path("$.a[1].b")).set_body("${exchangeProperty.CamelSplitLine} ${body}").to("mock:parts")
    }).await;
    let padding = r#""]\"}é","#.repeat(50_000);
    let json = format!(
        "{{\"b\": [{padding} 0], \"a\": [{{}}, {{\"b\": [\n\"x,\",\n{{\"c\": [1]}} , 1.50]}}, 3], \"z\": {{}}}} "
    );
    let send = async |json: String| {
        let open = move || std::future::ready(Ok(Cursor::new(json.clone())));
        running
            .send(Message::new(BodyStream::reopening(open, 1)))
            .await
            .map(drop)
            .map_err(|error| error.to_string())
    };
    send(json.clone()).await.unwrap();
    assert_eq!(running.bodies("parts"), ["2 x,", r#"3 {"c": [1]}"#, "3 1.50"]);
    for (bad, cause) in [
        (json.repeat(2), "more after its end"),
        (json.replace("1.50]}, 3], \"z\": {}} ", "1.5"), "cut short"),
        (json.replace("1.50", "1 2"), "line 3: the body is not JSON"),
        (json.replace("1.50", "1,"), "line 3: the body is not JSON"),
        (json.replace("\"a\"", "\"A\""), "not an array"),
    ] {
        let error = send(bad).await.unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn parts_that_are_strings_reach_map_body_and_a_missing_list_of_recipients_is_an_error() {
    let running = Running::route(route! {
        from("direct:in").split(json_path("$"), collect = true) { .map_body(|id: String| id.len()) }.recipient_list(header("id"), ["mock:a"])
    }).await;
    assert_eq!(
        running.reply(Message::new(r#"["A-1", "007", "12"]"#).with_header("id", "")).await,
        "[3,3,2]"
    );
    assert!(running.send(Message::new("[]")).await.unwrap_err().to_string().contains("is missing"));
}
