//! `window(n)`, on paused time, so that a duration counts round trips.

mod sharing;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use camel_runtime::__private::{Overlap, SendTurn};
use camel_runtime::prelude::*;
use camel_runtime::{Claim, KeyState, LeaseOwner, Leases, Sink};
use parking_lot::Mutex;
use support::{Latch, MemoryBroker, Running, start_faults, text, with_id};
use tokio::time::{Instant, sleep};

const ROUND_TRIP: Duration = Duration::from_millis(10);

/// Keys on a server whose answers come in no order: each takes one to three round trips.
#[derive(Debug, Default)]
struct Remote {
    keys: MemoryIdempotentRepository,
    claims: AtomicUsize,
}

#[async_trait]
impl IdempotentRepository for Remote {
    fn name(&self) -> &'static str {
        "remote"
    }

    async fn contains(&self, key: &str) -> Result<bool, CamelError> {
        self.keys.contains(key).await
    }

    async fn add(&self, key: &str) -> Result<bool, CamelError> {
        self.keys.add(key).await
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        self.keys.remove(key).await
    }

    async fn clear(&self) -> Result<(), CamelError> {
        self.keys.clear().await
    }

    fn leases(&self) -> Option<&dyn Leases> {
        Some(self)
    }
}

#[async_trait]
impl Leases for Remote {
    async fn claim(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<Claim, CamelError> {
        sleep(ROUND_TRIP * [3, 1, 2][self.claims.fetch_add(1, SeqCst) % 3]).await;
        self.keys.claim(key, owner, lease).await
    }

    async fn renew(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<bool, CamelError> {
        self.keys.renew(key, owner, lease).await
    }

    async fn confirm(&self, key: &str) -> Result<(), CamelError> {
        sleep(ROUND_TRIP).await;
        self.keys.confirm(key).await
    }

    async fn release(&self, key: &str, owner: LeaseOwner) -> Result<bool, CamelError> {
        self.keys.release(key, owner).await
    }

    async fn inspect(&self, key: &str) -> Result<KeyState, CamelError> {
        self.keys.inspect(key).await
    }
}

/// A broker that takes sends in order. It refuses the body `bad`, and then the rest of that round.
#[derive(Clone, Default)]
struct Topic(Arc<Mutex<(Vec<String>, Option<u64>)>>);

impl Topic {
    fn bodies(&self) -> Vec<String> {
        self.0.lock().0.clone()
    }
}

impl Sink for Topic {
    const OVERLAP: Overlap = Overlap::Gapless;

    fn uri(&self) -> String {
        "topic".to_owned()
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        sleep(ROUND_TRIP).await;
        match text(&exchange.input) {
            body if body == "bad" => return Err("refused".into()),
            body => self.0.lock().0.push(body),
        }
        Ok(())
    }

    async fn send_in_order(&self, exchange: &Exchange, turn: SendTurn<'_>) -> bool {
        let arrives = {
            let (body, (bodies, failed)) = (text(&exchange.input), &mut *self.0.lock());
            let arrives = body != "bad" && *failed != Some(turn.round());
            if arrives {
                bodies.push(body);
            } else {
                *failed = Some(turn.round());
            }
            arrives
        };
        turn.pass();
        sleep(ROUND_TRIP).await;
        arrives
    }
}

/// The user's code. It takes a while, and notes the most exchanges that were in it at once.
#[derive(Clone, Default)]
struct Work(Arc<(AtomicUsize, AtomicUsize)>);

impl Work {
    fn most_at_once(&self) -> usize {
        self.0.1.load(SeqCst)
    }
}

impl Processor for Work {
    async fn process(&self, _: &mut Exchange) -> Result<(), BoxError> {
        let (now, most) = &*self.0;
        most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
        sleep(Duration::from_millis(1)).await;
        now.fetch_sub(1, SeqCst);
        Ok(())
    }
}

fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

/// Each message has its body as its id.
fn broker_with(bodies: impl IntoIterator<Item = impl AsRef<str>>) -> MemoryBroker {
    let broker = MemoryBroker::default();
    for body in bodies {
        broker.publish(with_id(body.as_ref(), body.as_ref()));
    }
    broker
}

async fn started(route: Route) -> CamelContext {
    let context = CamelContext::new();
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    context
}

/// Runs the route until the broker is empty, and says how long that took.
async fn drain(broker: &MemoryBroker, route: Route) -> (CamelContext, Duration) {
    let (context, began) = (started(route).await, Instant::now());
    broker.drained().await;
    (context, began.elapsed())
}

fn mocked(context: &CamelContext, mock: &str) -> Vec<String> {
    support::bodies(&context.mock(mock))
}

#[tokio::test(start_paused = true)]
async fn calls_overlap_and_each_step_sees_the_messages_in_order() {
    let (broker, keys, topic) =
        (broker_with(numbers(100)), Arc::new(Remote::default()), Topic::default());
    let route = route! {
        from(broker.clone()).window(100).to("mock:first")
            .idempotent_consumer(header("id"), repository = keys) { .to("mock:new").to(topic.clone()) }
            .to("mock:last")
    };
    let (context, took) = drain(&broker, route).await;
    for mock in ["first", "new", "last"] {
        assert_eq!(mocked(&context, mock), numbers(100), "{mock}");
    }
    assert_eq!(topic.bodies(), numbers(100));
    assert!(took < ROUND_TRIP * 8, "one after another they take 400 round trips: {took:?}");
}

#[tokio::test(start_paused = true)]
async fn one_message_takes_as_long_as_with_no_window() {
    macro_rules! time_with {
        ($($option:tt)*) => {{
            let (broker, keys) = (broker_with(["only"]), Arc::new(Remote::default()));
            let route = route! {
                from(broker.clone()) $($option)*
                    .idempotent_consumer(header("id"), repository = keys) { .to(Topic::default()) }
            };
            drain(&broker, route).await.1
        }};
    }
    assert_eq!(time_with!(.window(500)), time_with!());
}

#[tokio::test(start_paused = true)]
async fn the_users_code_runs_for_as_many_exchanges_as_there_are_threads() {
    for threads in [1, 3] {
        let (broker, keys, work) =
            (broker_with(numbers(60)), Arc::new(Remote::default()), Work::default());
        let route = route! {
            from(broker.clone()).threads(threads).window(30).step(work.clone())
                .idempotent_consumer(header("id"), repository = keys) { .step(work.clone()).to(Topic::default()) }
                .step(work.clone())
        };
        drain(&broker, route).await;
        assert_eq!(work.most_at_once(), threads);
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_skips_a_call_does_not_overtake_one_that_makes_it() {
    let broker = broker_with(["slow", "quick", "slow", "quick"]);
    let route = route! {
        from(broker.clone()).window(4).filter("${body} == 'slow'") { .to(Topic::default()) }.to("mock:out")
    };
    let (context, took) = drain(&broker, route).await;
    assert_eq!(mocked(&context, "out"), ["slow", "quick", "slow", "quick"]);
    assert_eq!(took, ROUND_TRIP);
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_in_the_same_window_costs_no_call_and_no_wait() {
    let (broker, keys) = (broker_with(["a", "b", "a", "a", "c", "b"]), Arc::new(Remote::default()));
    let topic = Topic::default();
    let route = route! {
        from(broker.clone()).window(10)
            .idempotent_consumer(header("id"), repository = keys) { .to(topic.clone()) }
            .on_duplicate() { .to("mock:again") }
    };
    let (context, took) = drain(&broker, route).await;
    assert_eq!(topic.bodies(), ["a", "b", "c"]);
    assert_eq!(mocked(&context, "again"), ["a", "a", "b"]);
    assert_eq!((keys.claims.load(SeqCst), took), (3, ROUND_TRIP * 5));
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_is_not_acknowledged_if_the_first_copy_fails() {
    let (broker, topic) = (MemoryBroker::default(), Topic::default());
    for body in ["bad", "good"] {
        broker.publish(with_id("same", body));
    }
    let keys = Arc::new(Remote::default());
    let route = route! {
        from(broker.clone()).window(10).dead_letter("mock:dead")
            .idempotent_consumer(header("id"), repository = keys) { .to(topic.clone()) }
    };
    let (context, _) = drain(&broker, route).await;
    assert_eq!(
        (mocked(&context, "dead"), topic.bodies()),
        (vec!["bad".into()], vec!["good".into()])
    );
}

#[tokio::test(start_paused = true)]
async fn a_refused_send_fails_only_its_own_message_and_the_rest_keep_their_order() {
    let (broker, topic) = (broker_with(["1", "bad", "2", "3", "bad", "4"]), Topic::default());
    let route = route! {
        from(broker.clone()).window(4).redelivery(max = 2, delay = "1s").dead_letter("mock:dead")
            .to(topic.clone()).to("mock:after")
    };
    let (context, _) = drain(&broker, route).await;
    assert_eq!(topic.bodies(), ["1", "2", "3", "4"]);
    assert_eq!(mocked(&context, "after"), topic.bodies());
    assert_eq!(mocked(&context, "dead"), ["bad", "bad"]);
    assert_eq!(broker.handed_back(), []);
}

#[tokio::test(start_paused = true)]
async fn later_messages_wait_while_one_is_retried() {
    let (broker, topic) = (broker_with(numbers(5)), Topic::default());
    let route = route! {
        from(broker.clone()).window(5).redelivery(max = 3, delay = "1s")
            .step(support::Flaky::failing(2)).to(topic.clone())
    };
    drain(&broker, route).await;
    assert_eq!(topic.bodies(), numbers(5));
}

#[tokio::test(start_paused = true)]
async fn a_stalled_step_holds_the_route_at_its_window() {
    let (broker, stall) = (broker_with(numbers(100)), Latch::closed());
    let route = route! {
        from(broker.clone()).window(8).to("mock:in").to(Topic::default()).step(stall.clone())
    };
    let context = started(route).await;
    sleep(Duration::from_mins(1)).await;
    assert!((2..=8).contains(&mocked(&context, "in").len()));
    stall.open();
    broker.drained().await;
    assert_eq!(broker.acknowledged(), numbers(100));
}

#[tokio::test(start_paused = true)]
async fn a_stop_finishes_what_has_begun_and_hands_back_the_rest() {
    let (broker, gate, topic) = (broker_with(numbers(10)), Latch::closed(), Topic::default());
    let route = route! { from(broker.clone()).window(10).step(gate.clone()).to(topic.clone()) };
    let context = started(route).await;
    gate.reached_by(1).await;
    let opening = async {
        sleep(Duration::from_secs(1)).await;
        gate.open();
    };
    tokio::join!(context.stop(), opening).0.unwrap();
    assert_eq!((topic.bodies(), broker.acknowledged()), (numbers(1), numbers(1)));
    assert!(broker.handed_back().iter().all(|(_, counts)| !counts));
    context.start().await.unwrap();
    broker.drained().await;
    assert_eq!(topic.bodies().len(), 10);
}

#[tokio::test(start_paused = true)]
async fn under_ordered_by_each_key_keeps_its_order() {
    let (broker, keys, work) =
        (MemoryBroker::default(), Arc::new(Remote::default()), Work::default());
    for number in 0..40 {
        broker.publish(with_id(number, &number.to_string()).with_header("account", number % 8));
    }
    let route = route! {
        from(broker.clone()).threads(2, ordered_by = header("account")).window(16)
            .idempotent_consumer(header("id"), repository = keys) { .step(work.clone()).to("mock:out") }
    };
    let (context, took) = drain(&broker, route).await;
    let out: Vec<u32> = mocked(&context, "out").iter().map(|body| body.parse().unwrap()).collect();
    assert!((0..8).all(|account| out.iter().filter(|it| *it % 8 == account).is_sorted()));
    assert_eq!((out.len(), work.most_at_once()), (40, 2));
    assert!(took < ROUND_TRIP * 25, "the eight accounts wait side by side: {took:?}");
}

#[tokio::test(start_paused = true)]
async fn a_typed_body_crosses_the_calls() {
    let (broker, topic) = (broker_with(numbers(20)), Topic::default());
    let route = route! {
        from(broker.clone()).window(20).map_body(|number: u32| Ok::<_, BoxError>(number)).to(topic.clone())
            .map_body(|number: u32| Ok::<_, BoxError>(number + 1)).to("mock:out")
    };
    let (context, took) = drain(&broker, route).await;
    assert_eq!((topic.bodies(), took), (numbers(20), ROUND_TRIP));
    assert_eq!(mocked(&context, "out"), numbers(21)[1..]);
}

#[tokio::test(start_paused = true)]
async fn a_queue_in_memory_and_direct_callers_fill_a_window_too() {
    let (called, queued) = (Topic::default(), Topic::default());
    let running = Running::routes([
        route! { from("direct:in").window(10).to(called.clone()).to("seda:next") },
        route! { from("seda:next").window(10).to(queued.clone()) },
    ])
    .await;
    let began = Instant::now();
    let calls: Vec<_> = (0..10).map(|number| running.spawn(Message::new(number))).collect();
    for call in calls {
        call.await.unwrap().unwrap();
    }
    running.stop().await.unwrap();
    assert_eq!((called.bodies(), queued.bodies()), (numbers(10), numbers(10)));
    assert_eq!(began.elapsed(), ROUND_TRIP * 2);
}

#[tokio::test(start_paused = true)]
async fn messages_with_one_payload_key_each_get_their_own_payload() {
    let payloads = support::Faulty::over(MemoryClaimCheckRepository::default());
    let broker = broker_with(numbers(5));
    let route = route! {
        from(broker.clone()).window(5).allow(shared_constant_key)
            .claim_check(Set, constant("one"), repository = payloads).to(Topic::default())
            .claim_check(GetAndRemove, constant("one"), repository = payloads).to("mock:out")
    };
    let (context, _) = drain(&broker, route).await;
    assert_eq!(mocked(&context, "out"), numbers(5));
}

#[tokio::test]
async fn a_computed_size_out_of_range_is_refused_at_start() {
    for (threads, size) in [(1, 0), (4, 3), (1, 50_001)] {
        let route = route! { from("seda:work").threads(threads).window(size).to("mock:out") };
        let faults = start_faults([route]).await;
        assert!(faults[0].contains("`window`") && faults[0].contains("50000"), "{faults:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn two_steps_with_one_sink_keep_the_order_between_them() {
    let (broker, keys, topic) =
        (broker_with(numbers(8)), Arc::new(Remote::default()), Topic::default());
    let route = route! {
        from(broker.clone()).window(8)
            .choice() {
                .when("${body} in '1,2,5,7'") { .to(topic.clone()) }
                .otherwise() { .idempotent_consumer(body(), repository = keys) { .to(topic.clone()) } }
            }
    };
    drain(&broker, route).await;
    assert_eq!(topic.bodies(), numbers(8));
}

#[tokio::test(start_paused = true)]
async fn two_consumers_with_the_same_keys_do_not_wait_for_each_other() {
    let (broker, keys) = (MemoryBroker::default(), Arc::new(Remote::default()));
    for body in ["far", "near"] {
        broker.publish(with_id("same", body));
    }
    let route = route! {
        from(broker.clone()).window(8)
            .choice() {
                .when("${body} == 'near'") { .idempotent_consumer(header("id"), repository = keys, namespace = "n") { .to("mock:new") } }
                .otherwise() { .to(Topic::default()).idempotent_consumer(header("id"), repository = keys, namespace = "n") { .log("new") } }
            }
            .to("mock:out")
    };
    let (context, _) = drain(&broker, route).await;
    assert_eq!((mocked(&context, "new").len(), mocked(&context, "out").len()), (0, 2));
}

#[tokio::test(start_paused = true)]
async fn a_payload_that_is_stored_inside_a_block_is_not_overwritten() {
    let (broker, payloads) =
        (broker_with(numbers(5)), Arc::new(MemoryClaimCheckRepository::default()));
    let route = route! {
        from(broker.clone()).window(5).allow(shared_constant_key)
            .timeout("1s") { .claim_check(Set, constant("one"), repository = payloads) }.to(Topic::default())
            .claim_check(GetAndRemove, constant("one"), repository = payloads).to("mock:out")
    };
    let (context, _) = drain(&broker, route).await;
    assert_eq!((mocked(&context, "out"), broker.handed_back()), (numbers(5), vec![]));
}

#[tokio::test(start_paused = true)]
async fn duplicates_that_are_not_skipped_keep_their_place_in_the_block() {
    let (broker, topic) = (broker_with(["a", "a", "b", "a", "c"]), Topic::default());
    let route = route! {
        from(broker.clone()).window(5)
            .idempotent_consumer(body(), skip_duplicate = false) { .to(topic.clone()) }
            .on_duplicate() { .to("mock:again") }
    };
    drain(&broker, route).await;
    assert_eq!(topic.bodies(), ["a", "a", "b", "a", "c"]);
}

/// Runs `outer`, which reads the broker, and `called`, until the broker is empty.
async fn drain_both(broker: &MemoryBroker, outer: Route, called: Route) -> CamelContext {
    let context = CamelContext::new();
    context.add_route(outer).unwrap();
    context.add_route(called).unwrap();
    context.start().await.unwrap();
    broker.drained().await;
    context
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_that_waits_in_a_called_route_holds_up_nobody() {
    let called = [
        route! { from("direct:called").threads(1).idempotent_consumer(body()) { .to("mock:new") } },
        route! { from("direct:called").window(4).idempotent_consumer(body()) { .to("mock:new") } },
    ];
    for (threads, called) in [2, 1].into_iter().zip(called) {
        let broker = broker_with(["a", "a", "b", "c", "d"]);
        let outer = route! {
            from(broker.clone()).threads(threads).window(10).to("direct:called").to(Topic::default()).step(Work::default())
        };
        let context = drain_both(&broker, outer, called).await;
        assert_eq!(mocked(&context, "new").len(), 4);
    }
}

#[tokio::test(start_paused = true)]
async fn a_retried_call_of_a_route_with_a_window_takes_a_new_place() {
    let broker = broker_with(["a"]);
    let outer =
        route! { from(broker.clone()).redelivery(max = 1, delay = "1ms").to("direct:called") };
    let called = route! {
        from("direct:called").window(4).idempotent_consumer(body()) { .to("mock:new") }
            .step(support::Flaky::failing(1)).to("mock:out")
    };
    let context = drain_both(&broker, outer, called).await;
    assert_eq!((mocked(&context, "new").len(), mocked(&context, "out").len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_callers_duplicate_does_not_hold_up_later_messages_until_its_key_is_confirmed() {
    let keys = Arc::new(Remote::default());
    let running = Running::route(route! {
        from("direct:in").window(40).idempotent_consumer(body(), repository = keys) { .to("mock:new") }
    })
    .await;
    let began = Instant::now();
    let calls: Vec<_> = (0..40).map(|number| running.spawn(Message::new(number / 2))).collect();
    for call in calls {
        call.await.unwrap().unwrap();
    }
    let took = began.elapsed();
    assert_eq!(running.bodies("new"), numbers(20));
    assert!(took <= ROUND_TRIP * 5, "with a wait for each key they take 64 round trips: {took:?}");
}

#[tokio::test]
async fn behind_a_step_that_blocks_messages_end_before_the_whole_window_has_run() {
    let (broker, context) = (broker_with(numbers(120)), CamelContext::new());
    let (ended, ended_at_last_start) =
        (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let (counter, seen) = (Arc::clone(&ended), Arc::clone(&ended_at_last_start));
    let route = route! {
        from(broker.clone()).window(120).dead_letter("mock:dead")
            .process(move |_| {
                seen.store(ended.load(SeqCst), SeqCst);
                std::thread::sleep(ROUND_TRIP / 4);
                Ok(())
            })
            .to(Topic::default())
            .process(move |_| { counter.fetch_add(1, SeqCst); Ok(()) })
    };
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    broker.drained().await;
    assert!(ended_at_last_start.load(SeqCst) > 0);
}
