//! `exclusive`. Each context stands for a process, with its own connection to one store.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{Claim, IdempotentKeys, Intake, KeyState, LeaseOwner, Leases, RouteState};
use camel_runtime::{Setup, Source};
use support::{Fault, Faults, Logs, MemoryBroker, bodies, start_faults};
use tokio::time::{sleep, timeout};

const LEASE: Duration = Duration::from_secs(8);
/// Longer than the wait between the claims of a process that stands by.
const MOMENT: Duration = Duration::from_millis(600);

#[derive(Debug)]
struct Connection {
    store: Arc<MemoryIdempotentRepository>,
    faults: Arc<Faults>,
}

#[async_trait]
impl IdempotentRepository for Connection {
    fn name(&self) -> &'static str {
        "shared"
    }

    async fn contains(&self, key: &str) -> Result<bool, CamelError> {
        self.store.contains(key).await
    }

    async fn add(&self, key: &str) -> Result<bool, CamelError> {
        self.store.add(key).await
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        self.store.remove(key).await
    }

    async fn clear(&self) -> Result<(), CamelError> {
        self.store.clear().await
    }

    fn leases(&self) -> Option<&dyn Leases> {
        Some(self)
    }
}

#[async_trait]
impl Leases for Connection {
    async fn claim(&self, key: &str, by: LeaseOwner, lease: Duration) -> Result<Claim, CamelError> {
        self.faults.call("claim", self.store.claim(key, by, lease)).await
    }

    async fn renew(&self, key: &str, by: LeaseOwner, lease: Duration) -> Result<bool, CamelError> {
        self.faults.call("renew", self.store.renew(key, by, lease)).await
    }

    async fn confirm(&self, key: &str) -> Result<(), CamelError> {
        self.store.confirm(key).await
    }

    async fn release(&self, key: &str, by: LeaseOwner) -> Result<bool, CamelError> {
        self.faults.call("release", self.store.release(key, by)).await
    }

    async fn inspect(&self, key: &str) -> Result<KeyState, CamelError> {
        self.store.inspect(key).await
    }
}

#[derive(Default)]
struct Cluster {
    store: Arc<MemoryIdempotentRepository>,
    broker: MemoryBroker,
    subscribers: Arc<AtomicUsize>,
}

struct Process {
    context: CamelContext,
    faults: Arc<Faults>,
}

/// The broker, behind a client that subscribes when it is started.
struct Subscription {
    broker: MemoryBroker,
    client: Arc<Client>,
}

struct Client {
    subscribers: Arc<AtomicUsize>,
    faults: Arc<Faults>,
}

#[async_trait]
impl StepLifecycle for Client {
    fn name(&self) -> &'static str {
        "client"
    }

    async fn start(&self) -> Result<(), BoxError> {
        self.faults.call("subscribe", async { Ok(self.subscribers.fetch_add(1, SeqCst)) }).await?;
        Ok(())
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        self.subscribers.fetch_sub(1, SeqCst);
        Ok(())
    }
}

impl Source for Subscription {
    fn uri(&self) -> String {
        self.broker.uri()
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        setup.register_lifecycle(self.client.clone());
        Ok(())
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        self.broker.run(intake).await
    }
}

impl Cluster {
    /// A message whose body is `slow` takes two leases.
    fn route(&self, faults: &Arc<Faults>) -> Route {
        let subscribers = Arc::clone(&self.subscribers);
        let client = Arc::new(Client { subscribers, faults: Arc::clone(faults) });
        route! {
            from(Subscription { broker: self.broker.clone(), client })
                .route_id("only")
                .threads(4)
                .exclusive(repository = "shared", lease = LEASE)
                .to("mock:begun")
                .filter("${body} == 'slow'") { .delay(LEASE * 2) }
                .to("mock:done")
        }
    }

    fn connect(&self, faults: &Arc<Faults>) -> CamelContext {
        let context = CamelContext::new();
        let connection = Connection { store: Arc::clone(&self.store), faults: Arc::clone(faults) };
        context.register_idempotent_repository("shared", Arc::new(connection)).unwrap();
        context
    }

    async fn join_with(&self, faults: Arc<Faults>) -> Process {
        let context = self.connect(&faults);
        context.add_route(self.route(&faults)).unwrap();
        context.start().await.unwrap();
        Process { context, faults }
    }

    async fn join(&self) -> Process {
        self.join_with(Arc::default()).await
    }

    async fn publish(&self, body: &str) {
        self.broker.publish(Message::new(body));
        sleep(Duration::from_millis(1)).await;
    }
}

impl Process {
    fn state(&self) -> RouteState {
        self.context.route_state("only").unwrap()
    }

    fn got(&self, mock: &str) -> Vec<String> {
        bodies(&self.context.mock(mock))
    }

    fn cut_off(&self, calls: usize) {
        for call in ["claim", "renew", "release"] {
            self.faults.fail(call, Fault::Outage, calls);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn one_process_runs_the_route_and_the_other_stands_by_and_is_ready() {
    let cluster = Cluster::default();
    let [first, second] = [cluster.join().await, cluster.join().await];
    assert_eq!([first.state(), second.state()], [RouteState::Running, RouteState::StandingBy]);
    sleep(LEASE * 10).await;
    cluster.publish("a").await;
    assert_eq!([first.got("done"), second.got("done")], [vec!["a"], vec![]]);
    assert_eq!(cluster.subscribers.load(SeqCst), 1);
    for (process, is_standing_by) in [(first, false), (second, true)] {
        let health = process.context.health().await;
        assert!(health.is_ready(), "{health:?}");
        assert_eq!(health.checks[0].is_standing_by, is_standing_by);
        process.context.stop().await.unwrap();
        assert_eq!(process.state(), RouteState::Stopped);
    }
    assert_eq!(cluster.subscribers.load(SeqCst), 0);
}

#[tokio::test(start_paused = true)]
async fn a_holder_that_stops_keeps_the_lease_until_its_exchanges_have_settled() {
    let cluster = Cluster::default();
    let [first, second] = [cluster.join().await, cluster.join().await];
    cluster.publish("slow").await;
    let (stopped, meanwhile) = tokio::join!(first.context.stop(), async {
        sleep(LEASE * 3 / 2).await;
        second.state()
    });
    stopped.unwrap();
    assert_eq!(meanwhile, RouteState::StandingBy);
    assert_eq!(first.got("done"), ["slow"]);
    sleep(MOMENT).await;
    cluster.publish("next").await;
    assert_eq!(second.got("done"), ["next"]);

    first.context.start().await.unwrap();
    assert_eq!(first.state(), RouteState::StandingBy);
}

#[tokio::test(start_paused = true)]
async fn a_holder_that_cannot_renew_takes_nothing_more_before_its_lease_lapses() {
    let cluster = Cluster::default();
    let [first, second] = [cluster.join().await, cluster.join().await];
    cluster.publish("slow").await;
    first.cut_off(usize::MAX);
    sleep(LEASE * 7 / 8).await;
    cluster.publish("late").await;
    assert_eq!(second.state(), RouteState::StandingBy);

    sleep(LEASE * 3).await;
    assert_eq!([first.got("begun"), first.got("done")], [vec!["slow"], vec![]]);
    assert_eq!(second.got("done"), ["late", "slow"]);
    assert_eq!(cluster.subscribers.load(SeqCst), 1);
    assert!(!first.context.health().await.is_ready());

    first.cut_off(0);
    sleep(MOMENT).await;
    assert_eq!(first.state(), RouteState::StandingBy);
    assert!(first.context.health().await.is_ready());
}

#[tokio::test(start_paused = true)]
async fn a_holder_whose_store_comes_back_runs_the_route_again() {
    let cluster = Cluster::default();
    let only = cluster.join().await;
    only.cut_off(usize::MAX);
    sleep(LEASE * 2).await;
    assert_eq!(cluster.subscribers.load(SeqCst), 0);
    only.cut_off(0);
    sleep(MOMENT).await;
    cluster.publish("a").await;
    assert_eq!(only.got("done"), ["a"]);
}

/// The clock jumps with no timer firing on the way, as it does for a process that is frozen.
#[tokio::test(start_paused = true)]
async fn a_holder_that_wakes_after_its_lease_starts_no_step() {
    let cluster = Cluster::default();
    let frozen = cluster.join().await;
    cluster.publish("slow").await;
    frozen.faults.fail("claim", Fault::Outage, usize::MAX);
    cluster.broker.publish(Message::new("new"));
    let mut jump = std::pin::pin!(tokio::time::advance(LEASE * 3));
    _ = jump.as_mut().poll(&mut std::task::Context::from_waker(std::task::Waker::noop()));
    sleep(MOMENT).await;
    assert_eq!([frozen.got("begun"), frozen.got("done")], [vec!["slow"], vec![]]);
    assert!(cluster.broker.handed_back().iter().all(|(_, is_attempt)| !is_attempt));
    assert_eq!(frozen.context.incidents().lost_leases, 1);
}

#[tokio::test(start_paused = true)]
async fn a_batch_in_a_called_route_starts_no_step_after_a_lost_lease_is_given_up() {
    let cluster = Cluster::default();
    let faults = Arc::default();
    let first = Process { context: cluster.connect(&faults), faults };
    let calling = route! {
        from(cluster.broker.clone()).route_id("only").exclusive(repository = "shared", lease = LEASE).to("direct:batch")
    };
    let called = route! {
        from("direct:batch")
            .aggregate("all", completion_size = 2, completion_timeout = "1s") {
                .to("mock:begun").delay(LEASE * 20).to("mock:done")
            }
    };
    first.context.add_route(calling).unwrap();
    first.context.add_route(called).unwrap();
    first.context.start().await.unwrap();
    cluster.publish("a").await;
    first.cut_off(usize::MAX);
    sleep(LEASE * 19).await;
    assert_eq!(first.state(), RouteState::StandingBy);
    sleep(LEASE * 2).await;
    assert_eq!([first.got("begun").len(), first.got("done").len()], [1, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_repository_that_does_not_answer_holds_up_a_start_briefly_and_a_suspension_not_at_all() {
    let cluster = Cluster::default();
    let faults = Arc::<Faults>::default();
    faults.fail("claim", Fault::Silence, usize::MAX);
    let only = timeout(Duration::from_mins(1), cluster.join_with(faults)).await.unwrap();
    assert_eq!(only.state(), RouteState::StandingBy);
    let health = only.context.health().await;
    let problem = health.checks.iter().find_map(|check| check.problem.as_deref()).unwrap();
    assert!(problem.contains("did not answer"), "{problem}");

    let context = &only.context;
    context.start_route(route! { from("seda:other").route_id("other").stop() }).await.unwrap();
    context.suspend_route("only").await.unwrap();
    let (resumed, suspended) = tokio::join!(context.resume_route("only"), async {
        sleep(MOMENT).await;
        timeout(MOMENT, context.suspend_route("other")).await
    });
    resumed.unwrap();
    suspended.unwrap().unwrap();

    only.cut_off(0);
    sleep(LEASE * 3).await;
    assert_eq!(only.state(), RouteState::Running);
}

#[tokio::test(start_paused = true)]
async fn an_operator_can_take_the_lease_away() {
    let cluster = Cluster::default();
    let [first, second] = [cluster.join().await, cluster.join().await];
    let keys = IdempotentKeys::of(cluster.store.clone()).namespace("camel-exclusive").unwrap();
    assert!(keys.release("only").await.unwrap());
    sleep(LEASE / 2).await;
    assert_eq!([first.state(), second.state()], [RouteState::StandingBy, RouteState::Running]);
}

#[tokio::test(start_paused = true)]
async fn suspending_removing_and_replacing_the_route_pass_the_lease_on() {
    use RouteState::{Running, StandingBy, Suspended};
    let cluster = Cluster::default();
    let [first, second] = [cluster.join().await, cluster.join().await];
    let states = async || {
        sleep(MOMENT).await;
        [first.state(), second.state()]
    };
    first.context.suspend_route("only").await.unwrap();
    assert_eq!(states().await, [Suspended, Running]);
    second.context.suspend_route("only").await.unwrap();
    assert_eq!(states().await, [Suspended, Suspended]);
    assert_eq!(cluster.subscribers.load(SeqCst), 0);

    first.context.resume_route("only").await.unwrap();
    assert_eq!(first.state(), Running);
    second.context.resume_route("only").await.unwrap();
    assert_eq!(states().await, [Running, StandingBy]);

    first.context.remove_route("only").await.unwrap();
    sleep(MOMENT).await;
    first.context.start_route(cluster.route(&first.faults)).await.unwrap();
    assert_eq!(states().await, [StandingBy, Running]);
    first.context.suspend_route("only").await.unwrap();
    second.context.stop().await.unwrap();
    assert_eq!(states().await[0], Suspended);
    assert_eq!(cluster.subscribers.load(SeqCst), 0);
}

#[tokio::test(start_paused = true)]
async fn a_process_whose_source_cannot_start_says_so_and_lets_another_try() {
    let cluster = Cluster::default();
    let faults = Arc::<Faults>::default();
    faults.fail("subscribe", Fault::Outage, usize::MAX);
    let broken = cluster.join_with(faults).await;
    let health = broken.context.health().await;
    let problem = health.checks.iter().find_map(|check| check.problem.as_deref()).unwrap();
    assert!(problem.contains("`subscribe` is down"), "{problem}");
    assert_eq!(cluster.join().await.state(), RouteState::Running);
}

#[tokio::test(start_paused = true)]
async fn a_route_that_starts_suspended_asks_for_its_lease_only_when_it_is_resumed() {
    let context = CamelContext::new();
    context.set_property("lease", "1h");
    let route = route! {
        from("timer:a").route_id("a").suspended().allow(local_lease).exclusive(repository = "memory", lease = "{{lease}}").stop()
    };
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    let store = context.idempotent_repository("memory").unwrap();
    let keys = IdempotentKeys::of(store).namespace("camel-exclusive").unwrap();
    sleep(MOMENT).await;
    assert_eq!(keys.state("a").await.unwrap(), KeyState::Absent);
    context.resume_route("a").await.unwrap();
    assert_eq!(context.route_state("a"), Some(RouteState::Running));
    assert_eq!(keys.state("a").await.unwrap(), KeyState::InFlight);
}

#[tokio::test]
async fn start_refuses_what_could_not_be_exclusive() {
    let store = Arc::new(MemoryIdempotentRepository::new());
    let faults = start_faults([
        route! { from(endpoint::Direct::new("a")).route_id("a").exclusive(repository = store).stop() },
        route! { from("timer:b").route_id("b").exclusive(repository = "typo").stop() },
        route! { from("timer:c").route_id("c").allow(local_lease).exclusive(repository = store, lease = "5ms").stop() },
        route! { from("timer:d").route_id("d").strict().exclusive(repository = store).stop() },
    ])
    .await;
    let causes = ["sent to this process", "`typo`", "from 100ms", "hazard `local_lease`"];
    assert_eq!(faults.len(), causes.len(), "{faults:#?}");
    for (fault, cause) in faults.iter().zip(causes) {
        assert!(fault.contains(cause), "{fault}");
    }
}

#[tokio::test]
async fn a_repository_of_one_process_is_a_hazard_unless_the_source_is_stubbed() {
    for (is_stubbed, hazards) in [(false, vec!["local_lease"]), (true, vec![])] {
        let logs = Logs::capture();
        let context = CamelContext::new();
        let store = Arc::new(MemoryIdempotentRepository::new());
        context.register_idempotent_repository("redis", store).unwrap();
        let stub = is_stubbed.then(|| context.stub("timer:a").unwrap());
        let route = route! { from("timer:a").route_id("a").exclusive(repository = "redis").stop() };
        context.add_route(route).unwrap();
        context.start().await.unwrap();
        assert_eq!(logs.hazards(), hazards);
        if let Some(stub) = stub {
            assert!(stub.send(Message::default()).await.unwrap().is_acknowledged());
        }
    }
}
