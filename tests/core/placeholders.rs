//! Numbers, durations, sizes and flags that come from the configuration.

use std::time::Duration;

use camel_runtime::prelude::*;
use serde::{Deserialize, Serialize};
use support::{Flaky, Latch, Logs, MemoryBroker, Running, start_faults, with_id};
use tokio::time::sleep;

fn context_with(properties: &[(&str, &str)]) -> CamelContext {
    let context = CamelContext::new();
    for (name, value) in properties {
        context.set_property(*name, value);
    }
    context
}

async fn fault_of(properties: &[(&str, &str)], route: Route) -> String {
    let context = context_with(properties);
    context.add_route(route).unwrap();
    match context.start().await {
        Err(CamelError::Configuration(faults)) if faults.len() == 1 => faults.concat(),
        other => panic!("expected one fault, got {other:?}"),
    }
}

#[tokio::test(start_paused = true)]
async fn a_property_comes_before_the_default() {
    for (properties, threads) in [(&[][..], 2), (&[("pool.size", "3")], 3)] {
        let work = Latch::closed();
        let route = route! { from("direct:in").threads("{{pool.size:2}}").step(work.clone()) };
        let running = Running::on(context_with(properties), [route]).await;
        let _sent = [(); 5].map(|()| running.spawn(Message::default()));
        sleep(Duration::from_secs(1)).await;
        assert_eq!(work.arrivals(), threads);
    }
}

#[tokio::test(start_paused = true)]
async fn retries_take_them_in_a_route_a_clause_and_a_shared_policy() {
    let shared = error_handler! { .redelivery(max = "{{tries}}", delay = "{{wait}}ms", backoff = "{{factor}}") };
    let [first, second, third] = [(); 3].map(|()| Flaky::broken());
    let routes = [
        route! { from("direct:in").error_handler(shared).step(first.clone()) },
        route! { from("direct:in").redelivery(max = 1, delay = "7ms").error_handler(shared).step(second.clone()) },
        route! {
            from("direct:in")
                .redelivery(delay = "{{wait}}ms")
                .on_exception(CamelError, max = "{{tries}}", max_delay = "{{cap:150ms}}") { .log("gave up") }
                .step(third.clone())
        },
    ];
    for route in routes {
        let context = context_with(&[("tries", "3"), ("wait", "100"), ("factor", "1.5")]);
        Running::on(context, [route]).await.send(Message::default()).await.unwrap_err();
    }
    assert_eq!(first.waits(), [100, 150, 225]);
    assert_eq!(second.waits(), [7]);
    assert_eq!(third.waits(), [100, 150, 150]);
}

#[tokio::test(start_paused = true)]
async fn steps_take_them_also_in_a_fragment() {
    let passed = Flaky::failing(0);
    let rounds = steps! { .loop("{{rounds}}") { .throttle("{{rate:2}}", per = "{{per}}").step(passed.clone()) } };
    let route = route! {
        from("direct:in")
            .step(rounds)
            .do_try() { .timeout("{{limit:5s}}") { .delay("{{wait}}") } }
            .do_catch(CamelError) { .reply("{{status:504}}", "late") }
    };
    let context = context_with(&[("rounds", "3"), ("per", "2s"), ("wait", "6s")]);
    let done = Running::on(context, [route]).await.send(Message::default()).await.unwrap();
    assert_eq!(passed.waits(), [0, 2000]);
    assert_eq!(done.reply().unwrap().status, 504);
}

#[tokio::test]
async fn formats_and_splitters_take_them_also_for_a_typed_body() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Row {
        id: u32,
    }

    let route = route! {
        from("direct:in")
            .split(csv_records(skip_lines = "{{title}}"), into = Row) { .set_body("${body.id}").to("mock:rows") }
            .body_as(Vec<Row>, format = csv(skip_lines = "{{title}}"))
            .marshal(csv(columns = ["id"], header = "{{header:false}}"))
            .split(lines(max_length = "{{line:4B}}"), threads = "{{parts:1}}") { .to("mock:lines") }
    };
    let running = Running::on(context_with(&[("title", "2")]), [route]).await;
    running.send(Message::new("a\nb\nid\n7\n8\n")).await.unwrap();
    assert_eq!([running.bodies("rows"), running.bodies("lines")], [["7", "8"]; 2]);
    let too_long = running.send(Message::new("a\nb\nid\n123456\n")).await;
    assert!(matches!(too_long, Err(CamelError::LimitExceeded(_))), "{too_long:?}");
}

#[tokio::test]
async fn each_missing_property_is_one_fault_that_names_it_its_step_and_what_is_expected() {
    let faults = start_faults([route! {
        from("direct:in")
            .threads(4)
            .window("{{unset.window}}")
            .idempotent_consumer(body(), lease = "{{unset.lease}}") { .log("new") }
    }])
    .await;
    let expected = [
        ["`window` at", "the size must be a whole number from 1", "`unset.window` is not set"],
        ["`idempotent_consumer` at", "`lease` must be a duration", "variable UNSET_LEASE"],
    ];
    assert_eq!(faults.len(), 2, "{faults:?}");
    for (fault, parts) in faults.iter().zip(expected) {
        assert!(parts.iter().all(|part| fault.contains(part)), "{fault}");
    }
}

#[tokio::test]
async fn a_bad_value_is_refused_and_not_shown() {
    for (value, route, expected) in [
        ("hunter2", route! { from("direct:in").threads("{{it}}") }, "from 1 to 1000000"),
        ("0", route! { from("direct:in").throttle("{{it}}") }, "from 1 to 1000000"),
        ("-1", route! { from("direct:in").redelivery(max = "{{it}}") }, "from 0 to 1000000"),
        ("NaN", route! { from("direct:in").redelivery(backoff = "{{it}}") }, "at least 1"),
        ("0s", route! { from("direct:in").throttle(1, per = "{{it}}") }, "at least 1ms"),
        ("500", route! { from("direct:in").delay("{{it}}") }, "a duration such as"),
        ("1MB", route! { from("direct:in").unmarshal(csv(max_length = "{{it}}")) }, "a size"),
        ("99", route! { from("direct:in").reply("{{it}}", "a") }, "from 200 to 599"),
        ("yes", route! { from("direct:in").suspended("{{it}}") }, "`true` or `false`"),
    ] {
        let fault = fault_of(&[("it", value)], route).await;
        assert!(fault.contains(expected), "{fault}");
        assert!(fault.ends_with("the value of `{{it}}` is not valid"), "{fault}");
        assert!(!fault.contains("hunter2"), "{fault}");
    }
}

#[tokio::test]
async fn the_steps_own_limits_hold_and_name_the_property() {
    let batches = route! {
        from("direct:in").aggregate(body(), completion_timeout = "{{quiet}}") { .log("a batch") }
    };
    let fault = fault_of(&[("quiet", "400d")], batches).await;
    assert!(fault.ends_with("from 1ms to a year (`aggregate` uses `{{quiet}}`)"), "{fault}");

    let narrow = route! { from("direct:in").threads("{{pool}}").window(4) };
    let fault = fault_of(&[("pool", "8")], narrow).await;
    assert!(fault.contains("which is 8 (`threads` uses `{{pool}}`)"), "{fault}");
}

#[tokio::test]
async fn start_reads_the_properties_again_after_a_fault() {
    let context = context_with(&[("size", "2"), ("quiet", "400d")]);
    let route = route! {
        from("seda:in").threads(4).window("{{size}}")
            .aggregate(body(), completion_timeout = "{{quiet}}") { .log("a batch") }
    };
    context.add_route(route).unwrap();
    assert!(context.start().await.unwrap_err().to_string().starts_with("2 faults"));
    context.set_property("size", 8);
    context.set_property("quiet", "1s");
    context.start().await.unwrap();
}

#[tokio::test]
async fn a_value_raises_the_hazards_of_a_literal() {
    let route = || {
        route! {
            from("seda:in").threads("{{pool}}")
                .idempotent_consumer(body(), eager = "{{eager}}") { .log("new") }
        }
    };
    for (pool, eager, hazards) in [("1", "false", 0), ("2", "true", 0), ("2", "false", 1)] {
        let logs = Logs::capture();
        let context = context_with(&[("pool", pool), ("eager", eager)]);
        context.add_route(route()).unwrap();
        context.start().await.unwrap();
        assert_eq!(logs.hazards(), vec!["racing_duplicates"; hazards]);
    }
}

#[tokio::test]
async fn a_value_makes_the_mistakes_of_a_literal() {
    for removes in ["false", "true"] {
        let context = context_with(&[("removes", removes)]);
        let route = route! {
            from("seda:in").strict()
                .claim_check(Get, ticket(), filter = "headers", remove_on_success = "{{removes}}")
                .to("mock:out")
        };
        context.add_route(route).unwrap();
        let fault = context.start().await.err().map(|error| error.to_string());
        let is_refused = fault.as_ref().map(|fault| fault.contains("`ticket_left`"));
        assert_eq!(is_refused, (removes == "true").then_some(true), "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_window_and_a_batch_have_the_size_that_is_given() {
    let broker = MemoryBroker::default();
    let context = context_with(&[("window", "10"), ("batch", "3")]);
    let route = route! {
        from(broker.clone()).window("{{window}}")
            .idempotent_consumer(header("id"), lease = "{{lease:10s}}")
            .aggregate("all", completion_size = "{{batch}}") { .to("mock:batches") }
    };
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    (1..=3).for_each(|id| broker.publish(with_id(id, "1")));
    broker.drained().await;
    assert_eq!(context.mock("batches").received().len(), 1);
}
