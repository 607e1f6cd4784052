//! Sends orders, probes the admin service, and keeps account of what comes out.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use parking_lot::Mutex;
use support::servers::{Rabbitmq, request};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use crate::order::{Order, Outcome};
use crate::subject::queue;

const PERIOD: Duration = Duration::from_millis(10);
const MAX_UNCONFIRMED: usize = 100;
/// On a busy machine the load waits, rather than leave a backlog that outlasts the run.
const MAX_UNDER_WAY: usize = 1500;

#[derive(Default)]
struct Account {
    sent: usize,
    /// For each order, how often it has come out where and as it should.
    arrivals: Vec<usize>,
    under_way: usize,
    wrong: usize,
    probes: usize,
    bad_probes: usize,
}

type Shared = Arc<Mutex<Account>>;

pub struct Load {
    context: CamelContext,
    account: Shared,
    is_over: watch::Sender<bool>,
    tasks: [JoinHandle<()>; 2],
}

impl Load {
    pub async fn start(broker: &Rabbitmq, admin_port: u16) -> Result<Self, BoxError> {
        let (context, account) = (broker.context(), Shared::default());
        for (name, is_parked) in [("out", false), ("parked", true)] {
            let tally = Tally { account: account.clone(), is_parked };
            context.add_route(route! { from(queue(name)).allow(poison_message).step(tally) })?;
        }
        let (producer, is_over) = (context.producer(queue("in"))?, watch::Sender::new(false));
        context.start().await?;
        let tasks = [
            tokio::spawn(send(producer, account.clone(), is_over.subscribe())),
            tokio::spawn(probe(admin_port, account.clone(), is_over.subscribe())),
        ];
        Ok(Self { context, account, is_over, tasks })
    }

    pub fn sent(&self) -> usize {
        self.account.lock().sent
    }

    /// Waits for what is under way, prints the account, and says whether all is well.
    pub async fn finish(self, broker: &Rabbitmq) -> Result<bool, BoxError> {
        self.is_over.send_replace(true);
        for task in self.tasks {
            timeout(Duration::from_mins(1), task).await??;
        }
        for name in ["in", "work", "dead", "out", "parked"] {
            broker.until_holding(name, 0).await;
        }
        self.context.stop().await?;

        let Account { sent, arrivals, wrong, probes, bad_probes, .. } = &*self.account.lock();
        let lost: Vec<usize> = (0..arrivals.len()).filter(|id| arrivals[*id] == 0).collect();
        let repeated: usize = arrivals.iter().map(|count| count.saturating_sub(1)).sum();
        println!(
            "{sent} messages, {} distinct: {} lost, {wrong} wrong, {repeated} repeated",
            arrivals.len(),
            lost.len()
        );
        for id in lost.iter().take(20) {
            println!("lost: {id}");
        }
        println!("{probes} requests to the admin service: {bad_probes} failed");
        Ok(lost.is_empty() && *wrong == 0 && *bad_probes == 0)
    }
}

/// One message in five is a copy: of the last order, as a concurrent duplicate, or of any.
async fn send(producer: Producer, account: Shared, is_over: watch::Receiver<bool>) {
    let (mut random, mut ticks) = (fastrand::Rng::with_seed(2026), interval(PERIOD));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let mut sending = JoinSet::new();
    while !*is_over.borrow() {
        ticks.tick().await;
        while sending.try_join_next().is_some() {}
        if sending.len() == MAX_UNCONFIRMED || account.lock().under_way >= MAX_UNDER_WAY {
            continue;
        }
        let (mut account, producer) = (account.lock(), producer.clone());
        let order = Order(match (account.arrivals.len(), random.u8(..10)) {
            (count @ 1.., 0) => count - 1,
            (count @ 1.., 1) => random.usize(..count),
            (count, _) => {
                account.arrivals.push(0);
                account.under_way += 1;
                count
            }
        });
        account.sent += 1;
        sending.spawn(async move {
            while producer.send(order.message()).await.is_err() {
                sleep(Duration::from_secs(1)).await;
            }
        });
    }
    sending.join_all().await;
}

/// Only readiness may fail: no outage here is long enough to end liveness.
async fn probe(port: u16, account: Shared, is_over: watch::Receiver<bool>) {
    let paths = ["/ready", "/live", "/metrics", "/routes"].into_iter().cycle();
    for path in paths.take_while(|_| !*is_over.borrow()) {
        let answer = request(port, &format!("GET {path}"), &[], b"").await;
        let is_good =
            answer.is_ok_and(|it| it.status == 200 || (path, it.status) == ("/ready", 503));
        account.lock().probes += 1;
        account.lock().bad_probes += usize::from(!is_good);
        sleep(Duration::from_millis(200)).await;
    }
}

struct Tally {
    account: Shared,
    is_parked: bool,
}

impl Processor for Tally {
    async fn process(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let (message, mut account) = (&exchange.input, self.account.lock());
        let order = Order::of(message)?;
        // A dead letter has the ticket as its body.
        let is_right = self.is_parked == (order.outcome() == Outcome::AlwaysPanics)
            && (self.is_parked || message.body.to_text()? == order.body())
            && message.headers.parse("traceparent").ok() == Some(order.trace_parent());
        if is_right {
            account.under_way -= usize::from(account.arrivals[order.0] == 0);
            account.arrivals[order.0] += 1;
        } else {
            account.wrong += 1;
            if account.wrong <= 20 {
                println!("wrong: {:?}", message.headers);
            }
        }
        Ok(())
    }
}
