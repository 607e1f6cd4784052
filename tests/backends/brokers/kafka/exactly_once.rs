//! `exactly_once=true`. Every topic is read back by a source, which sees only committed records.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use camel_runtime::MemoryIdempotentRepository;
use camel_runtime::prelude::*;
use parking_lot::Mutex;
use support::servers::{Kafka, Reading, eventually};
use support::{Logs, or_skip, text};
use tokio::sync::Semaphore;

use super::{LEAST_RIGHTS, connection_to, context_of, context_with, grant};
use crate::{numbers, refusal};

fn source(broker: &Kafka, topic: &str) -> endpoint::Kafka {
    broker.queue(topic).exactly_once(true)
}

async fn committed(broker: &Kafka, topic: &str) -> Vec<String> {
    broker.drain(topic).await.iter().map(text).collect()
}

/// Runs the routes until the group of `topic` has passed all its records.
async fn run_through(broker: &Kafka, topic: &str, routes: impl IntoIterator<Item = Route>) {
    let context = broker.run(routes).await;
    broker.until_holding(topic, 0).await;
    context.stop().await.unwrap();
}

fn outage() -> BoxError {
    CamelError::unavailable("the warehouse", "it is closed").into()
}

/// Has an outage the first time that it sees a body which ends in 7.
fn failing_once() -> impl Fn(&Exchange) -> Result<(), BoxError> + Send + Sync {
    let seen = Mutex::new(HashSet::new());
    move |exchange| {
        let body = text(&exchange.input);
        if body.ends_with('7') && seen.lock().insert(body) { Err(outage()) } else { Ok(()) }
    }
}

#[tokio::test]
async fn parts_several_sinks_and_dead_letters_commit_with_the_offsets() {
    let broker = or_skip!(Kafka::shared());
    broker.send("eo.mixed", ["a,b", "skip", "bad", "c", "skip"].map(Message::new)).await;
    let route = route! {
        from(source(broker, "eo.mixed")).strict().window(50).dead_letter(broker.queue("eo.mixed.dead"))
            .filter("${body} == 'bad'") { .fail("it is bad") }
            .filter("${body} != 'skip'") {
                .split(delimiter(",")) { .to(broker.queue("eo.mixed.parts")) }
                .to(broker.queue("eo.mixed.whole"))
            }
    };
    run_through(broker, "eo.mixed", [route]).await;
    assert_eq!(committed(broker, "eo.mixed.parts").await, ["a", "b", "c"]);
    assert_eq!(committed(broker, "eo.mixed.whole").await, ["a,b", "c"]);
    assert_eq!(committed(broker, "eo.mixed.dead").await, ["bad"]);
}

#[tokio::test]
async fn what_a_record_sent_before_it_was_handed_back_is_never_seen() {
    let broker = or_skip!(Kafka::shared());
    macro_rules! check {
        ($topic:literal, $($option:tt)*) => {
            broker.ask("create", $topic);
            broker.ask("send", concat!($topic, " 60"));
            let (out, fail) = (concat!($topic, ".out"), failing_once());
            let route = route! {
                from(source(broker, $topic)) $($option)* .dead_letter("log:dead")
                    .to(broker.queue(out))
                    .process(move |exchange| fail(exchange))
            };
            run_through(broker, $topic, [route]).await;
            assert_eq!(committed(broker, out).await, numbers(0..60), $topic);
        };
    }
    check!("eo.back.plain",);
    check!("eo.back.window", .window(20));
    check!("eo.back.threads", .threads(8));
    check!("eo.back.ordered", .threads(8, ordered_by = body()).window(20));
}

#[tokio::test]
async fn a_retry_takes_back_what_its_step_sent_and_nothing_else() {
    let broker = or_skip!(Kafka::shared());
    broker.send("eo.retried", ["1,7,2", "17"].map(Message::new)).await;
    let (out, fail) = (broker.queue("eo.retried.out"), failing_once());
    let routes = [
        route! {
            from(source(broker, "eo.retried")).strict().dead_letter("log:dead").redelivery(max = 2, delay = "1ms")
                .to(out.clone())
                .split(delimiter(","), threads = 3) { .to("direct:send") }
        },
        route! { from("direct:send").to(out).process(move |exchange| fail(exchange)) },
    ];
    run_through(broker, "eo.retried", routes).await;
    let mut seen = committed(broker, "eo.retried.out").await;
    seen[1..4].sort();
    assert_eq!(seen, ["1,7,2", "1", "2", "7", "17", "17"]);
}

#[tokio::test]
async fn a_retry_that_passes_a_finished_idempotent_block_keeps_its_sends() {
    let broker = or_skip!(Kafka::shared());
    broker.send("eo.replayed", [Message::new("7")]).await;
    let (keys, fail) = (Arc::new(MemoryIdempotentRepository::new()), failing_once());
    let routes = [
        route! {
            from(source(broker, "eo.replayed")).allow(early_completion).dead_letter("log:dead")
                .redelivery(max = 2, delay = "1ms")
                .to("direct:send")
        },
        route! {
            from("direct:send")
                .idempotent_consumer(body(), repository = keys) { .log("${body}") }
                .to(broker.queue("eo.replayed.out"))
                .process(move |exchange| fail(exchange))
        },
    ];
    broker.ask("create", "eo.replayed.out");
    run_through(broker, "eo.replayed", routes).await;
    assert_eq!(committed(broker, "eo.replayed.out").await, ["7"]);
}

/// Splits one record into 30,000 lines, of which the last goes to `out` as `last`, with no key.
async fn check_late_refusal(topic: &str, create: &str, last: &str) {
    let broker = or_skip!(Kafka::shared());
    let [out, dead] = ["out", "dead"].map(|name| format!("{topic}.{name}"));
    broker.ask(create, &out);
    broker.send(topic, [Message::new("a\n".repeat(29_999) + last)]).await;
    let route = route! {
        from(source(broker, topic)).dead_letter(broker.queue(&dead))
            .split(lines()) {
                .choice() {
                    .when("${body} == 'a'") { .to(broker.queue(&out).key(camel_runtime::template!("${body}"))) }
                    .otherwise() { .to(broker.queue(&out)) }
                }
            }
    };
    run_through(broker, topic, [route]).await;
    assert_eq!(committed(broker, &dead).await.len(), 1);
    assert_eq!(committed(broker, &out).await.len(), 29_999);
}

#[tokio::test]
async fn one_line_of_many_that_is_too_large_is_found() {
    check_late_refusal("eo.late.large", "create-small", &"b".repeat(30_000)).await;
}

#[tokio::test]
async fn one_line_of_many_that_is_invalid_is_found() {
    check_late_refusal("eo.late.keyless", "create-compacted", "b").await;
}

#[tokio::test]
async fn a_record_that_the_broker_refuses_fails_only_its_own_exchange() {
    let broker = or_skip!(Kafka::shared());
    broker.ask("create-small", "eo.refused.small");
    broker.ask("create-compacted", "eo.refused.compacted");
    let record = |number: usize| {
        let topic = match number {
            20 => "compacted",
            30 => "missing",
            _ => "small",
        };
        let padding = " ".repeat(if number == 10 { 30_000 } else { 0 });
        Message::new(format!("{number}{padding}")).with_header("to", topic)
    };
    broker.send("eo.refused", (0..40).map(record)).await;
    let route = route! {
        from(source(broker, "eo.refused")).window(50).dead_letter(broker.queue("eo.refused.dead"))
            .to("kafka:eo.refused.${header.to}")
    };
    let context = broker.run([route]).await;
    broker.until_holding("eo.refused", 0).await;
    context.stop().await.unwrap();
    assert_eq!(context.incidents().failed_acknowledgements, 0);
    let mut taken = numbers(0..40);
    taken.retain(|number| !["10", "20", "30"].contains(&number.as_str()));
    assert_eq!(committed(broker, "eo.refused.small").await, taken);
    let dead = broker.drain("eo.refused.dead").await;
    assert_eq!(
        dead.iter().map(|it| text(it).trim().to_owned()).collect::<Vec<_>>(),
        ["10", "20", "30"]
    );
    let error = dead[0].headers.get("CamelFailureError").unwrap().as_str().unwrap();
    assert!(error.contains("too large"), "{error}");
}

#[tokio::test]
async fn records_behind_a_stuck_one_wait_unseen_within_a_bound() {
    let broker = or_skip!(Kafka::shared());
    let padded = |number: usize| Message::new(format!("{number}{}", " ".repeat(100 << 10)));
    broker.send("eo.stuck", (0..150).map(padded)).await;
    let [passed, failures] = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
    let (passing, failing) = (Arc::clone(&passed), Arc::clone(&failures));
    let reading = broker.reading("eo.stuck", Reading { prefetch: 10, ..Reading::USUAL });
    let context = broker
        .run([route! {
            from(reading.exactly_once(true)).threads(4).allow(poison_message)
                .to(broker.queue("eo.stuck.out"))
                .process(move |exchange| {
                    let is_stuck = text(&exchange.input).trim() == "1";
                    if is_stuck { &failing } else { &passing }.fetch_add(1, SeqCst);
                    if is_stuck { Err("it is stuck".into()) } else { Ok(()) }
                })
        }])
        .await;
    eventually("8 MiB were waiting", async || passed.load(SeqCst) >= 80).await;
    let so_far = failures.load(SeqCst);
    eventually("it failed on", async || failures.load(SeqCst) > so_far + 30).await;
    context.stop().await.unwrap();
    assert!(passed.load(SeqCst) <= 95, "{passed:?}");
    assert_eq!(broker.ask("committed", "eo.stuck 0"), 1);
    assert_eq!(broker.drain("eo.stuck.out").await.len(), 1);
}

#[tokio::test]
async fn a_record_that_sends_too_much_becomes_a_dead_letter() {
    let broker = or_skip!(Kafka::shared());
    broker.send("eo.large", [Message::new("x".repeat(900_000))]).await;
    let routes = [route! {
        from(source(broker, "eo.large")).dead_letter(broker.queue("eo.large.dead"))
            .loop(80) { .to(broker.queue("eo.large.out")) }
    }];
    run_through(broker, "eo.large", routes).await;
    let dead = broker.drain("eo.large.dead").await;
    let error = dead[0].headers.get("CamelFailureError").unwrap().as_str().unwrap();
    assert!(error.contains("at most 67108864 bytes"), "{error}");
}

/// Members join, are suspended and stop while records keep coming.
async fn check_members(topic: &str, (name, value): (&str, &str)) {
    let broker = or_skip!(Kafka::shared());
    let out = format!("{topic}.out");
    broker.ask("create", &format!("{topic} 4"));
    let runs = Arc::new(AtomicUsize::new(0));
    let member = async || {
        let mut connection = KafkaConnection::new(&broker.url()).unwrap().set(name, value);
        if name != "group.protocol" {
            connection = connection.set("heartbeat.interval.ms", "200");
        }
        let context = context_with(connection);
        let runs = Arc::clone(&runs);
        let route = route! {
            from(source(broker, topic)).route_id("copy").window(20).dead_letter("log:dead")
                .delay("1ms")
                .set_body("${header.CamelKafkaPartition} ${header.CamelKafkaOffset}")
                .to(broker.queue(&out))
                .process(move |_| { runs.fetch_add(1, SeqCst); Ok(()) })
        };
        context.add_route(route).unwrap();
        context.start().await.unwrap();
        context
    };
    let until_more_have_run = async || {
        let so_far = runs.load(SeqCst);
        eventually("it got on", async || runs.load(SeqCst) >= so_far + 50).await;
    };
    let feeder = broker.context();
    let producer =
        feeder.producer(broker.queue(topic).key(camel_runtime::template!("${body}"))).unwrap();
    feeder.start().await.unwrap();
    let feeding = tokio::spawn(async move {
        let mut sent = 0;
        while producer.send(Message::new(sent)).await.is_ok() {
            sent += 1;
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        sent
    });
    let first = member().await;
    until_more_have_run().await;
    let second = member().await;
    broker.until_read_by(topic, 2).await;
    until_more_have_run().await;
    first.suspend_route("copy").await.unwrap();
    first.resume_route("copy").await.unwrap();
    until_more_have_run().await;
    second.stop().await.unwrap();
    feeder.stop().await.unwrap();
    broker.until_holding(topic, 0).await;
    first.stop().await.unwrap();

    let mut next = [0; 4];
    for place in committed(broker, &out).await {
        let (partition, offset) = place.split_once(' ').unwrap();
        let next = &mut next[partition.parse::<usize>().unwrap()];
        assert_eq!(offset, next.to_string(), "in partition {partition}");
        *next += 1;
    }
    assert_eq!(next.iter().sum::<usize>(), feeding.await.unwrap());
}

#[tokio::test]
async fn members_that_come_and_go_repeat_nothing() {
    check_members("eo.eager", ("partition.assignment.strategy", "range")).await;
}

#[tokio::test]
async fn cooperative_members_that_come_and_go_repeat_nothing() {
    check_members("eo.sticky", ("partition.assignment.strategy", "cooperative-sticky")).await;
}

#[tokio::test]
async fn members_of_the_consumer_protocol_that_come_and_go_repeat_nothing() {
    check_members("eo.modern", ("group.protocol", "consumer")).await;
}

#[tokio::test]
async fn a_member_that_the_group_has_dropped_commits_nothing() {
    async fn wait(_: &mut Exchange, gate: &Semaphore) -> Result<(), BoxError> {
        Ok(gate.acquire().await.map(drop)?)
    }

    let broker = or_skip!(Kafka::shared());
    broker.send("eo.dropped", [Message::new("a")]).await;
    let out = broker.queue("eo.dropped.out");
    // With such rare heartbeats it does not learn that it has been dropped.
    let connection =
        KafkaConnection::new(&broker.url()).unwrap().set("heartbeat.interval.ms", "40000");
    let dropped = context_with(connection);
    let gate = Arc::new(Semaphore::new(0));
    let waiting = Arc::clone(&gate);
    let route = route! {
        from(source(broker, "eo.dropped")).dead_letter("log:dead")
            .set_body("from the dropped member").to(out.clone()).to("mock:held")
            .process(wait, state = waiting)
    };
    dropped.add_route(route).unwrap();
    dropped.start().await.unwrap();
    support::servers::arrived(&dropped, "held", 1).await;
    broker.ask("disconnect", "eo.dropped");
    let route = route! { from(source(broker, "eo.dropped")).dead_letter("log:dead").to(out) };
    run_through(broker, "eo.dropped", [route]).await;

    gate.add_permits(1);
    eventually("it wrote its record", async || broker.ask("count", "eo.dropped.out") >= 4).await;
    _ = dropped.stop().await;
    assert_eq!(committed(broker, "eo.dropped.out").await, ["a"]);
}

#[tokio::test]
async fn a_source_whose_producer_is_fenced_starts_again_at_the_offsets_of_its_group() {
    let broker = or_skip!(Kafka::shared());
    let connection = KafkaConnection::new(&broker.url()).unwrap().set("group.instance.id", "one");
    let context = context_with(connection);
    let route = route! {
        from(source(broker, "eo.fenced")).window(10).dead_letter("log:dead")
            .to(broker.queue("eo.fenced.out")).to("mock:ran")
    };
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    broker.send("eo.fenced", (0..5).map(Message::new)).await;
    broker.until_holding("eo.fenced", 0).await;

    // This producer's transactional id is the name of its topic, which is also the source's id.
    broker.ask("create", "eo.fenced-one");
    broker.ask("send-committed", "eo.fenced-one");
    broker.send("eo.fenced", (5..10).map(Message::new)).await;
    broker.until_holding("eo.fenced", 0).await;
    context.stop().await.unwrap();
    assert!(context.mock("ran").received().len() > 10);
    assert_eq!(committed(broker, "eo.fenced.out").await, numbers(0..10));
}

#[tokio::test]
async fn aborted_records_are_not_read_and_the_offset_passes_them() {
    let broker = or_skip!(Kafka::shared());
    broker.ask("create", "eo.aborted");
    broker.ask("send-committed", "eo.aborted 2");
    broker.ask("send-aborted", "eo.aborted 3");
    let route = route! {
        from(source(broker, "eo.aborted")).dead_letter("log:dead").to(broker.queue("eo.aborted.out"))
    };
    run_through(broker, "eo.aborted", [route]).await;
    assert_eq!(committed(broker, "eo.aborted.out").await, ["0", "1"]);
}

#[tokio::test]
async fn a_source_needs_the_right_to_its_transactional_id() {
    let broker = or_skip!(Kafka::shared());
    let name = "eo.rights-one";
    broker.ask("create", name);
    grant(broker, name, &LEAST_RIGHTS);
    let route = route! { from(source(broker, name)).dead_letter("log:dead").to("mock:out") };
    let error = refusal(context_of(broker, name), route).await;
    assert!(error.contains("cannot begin transactions as `eo.rights-one-"), "{error}");
    assert!(error.to_lowercase().contains("authorization"), "{error}");
}

#[tokio::test]
async fn start_names_each_thing_that_is_outside_the_transaction() {
    let broker = or_skip!(Kafka::shared());
    let context = broker.context();
    context.register_connection("other", connection_to(broker, "guarded")).unwrap();
    let routes = [
        route! {
            from("kafka:eo.named?group=a&exactly_once=true").strict()
                .allow(volatile_handoff).allow(reordered_retry).dead_letter("kafka:inside.dead")
                .to("kafka:inside").to("log:inside")
                .to("kafka:elsewhere?connection=other")
                .wire_tap("kafka:tapped")
                .to("seda:queued")
                .claim_check(Get, "${body}", repository = "memory")
                .idempotent_consumer(body(), repository = "memory") { .to("direct:allowing") }
                .to("direct:called")
                .aggregate("all") { .log("${body}") }
        },
        route! { from("direct:called").to("kafka:inside.called").to("kafka:far?connection=other") },
        route! { from("direct:allowing").allow(outside_transaction).to("kafka:allowed?connection=other") },
        route! { from("seda:queued").to("kafka:queued") },
    ];
    for route in routes {
        context.add_route(route).unwrap();
    }
    let CamelError::Configuration(faults) = context.start().await.unwrap_err() else { panic!() };
    let expected = [
        "`outside_transaction`: `kafka:elsewhere` is outside",
        "`outside_transaction`: the copy",
        "`outside_transaction`: `seda:queued` is outside",
        "`outside_transaction`: the repository",
        "`early_completion`: the repository",
        "`outside_transaction`: `kafka:far` is outside",
        "`outside_transaction`: a batch",
    ];
    assert_eq!(faults.len(), expected.len(), "{faults:#?}");
    for (fault, expected) in faults.iter().zip(expected) {
        assert!(fault.contains(expected), "{faults:#?}");
    }
}

#[tokio::test]
async fn a_route_that_is_not_strict_starts_with_a_warning_for_each() {
    let (broker, logs) = (or_skip!(Kafka::shared()), Logs::capture());
    let out = broker.queue("eo.warned.out");
    let route = route! {
        from(source(broker, "eo.warned")).dead_letter("log:dead")
            .wire_tap(out.clone())
            .wire_tap(out)
    };
    broker.run([route]).await.stop().await.unwrap();
    assert_eq!(logs.hazards(), ["outside_transaction"; 2]);
}

#[tokio::test]
async fn what_would_lose_or_repeat_records_is_refused() {
    let broker = or_skip!(Kafka::shared());
    let connection = || KafkaConnection::new(&broker.url()).unwrap();
    let source = || endpoint!("kafka:in?group=a&exactly_once=true");

    let context = context_with(connection());
    context.add_route(route! { from("direct:send").to("kafka:out") }).unwrap();
    let route = route! {
        from(source()).allow(early_completion).dead_letter("kafka:dead")
            .idempotent_consumer(body(), repository = "memory") { .to("direct:send") }
    };
    let error = refusal(context, route).await;
    assert!(error.contains("cannot be inside an `idempotent_consumer`"), "{error}");

    let route = route! {
        from(source()).allow(early_completion).dead_letter("kafka:dead")
            .on_exception(CamelError, continued = true) { .to("kafka:errors") }
            .idempotent_consumer(body(), repository = "memory") { .process(|_| Ok(())) }
    };
    let error = refusal(context_with(connection()), route).await;
    assert!(error.contains("cannot be inside an `idempotent_consumer`"), "{error}");

    let route = route! { from(source().ack(camel_runtime::AckMode::Auto)).to("kafka:out") };
    let error = refusal(context_with(connection()), route).await;
    assert!(error.contains("cannot be had with `ack=auto`"), "{error}");

    let context = context_with(connection().set("isolation.level", "read_uncommitted"));
    let error = refusal(context, route! { from(source()).to("kafka:out") }).await;
    assert!(error.contains("`read_committed`"), "{error}");
}
