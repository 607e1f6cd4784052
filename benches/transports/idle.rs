//! One message at a time on an idle route, with `window(500)` and without.

use std::sync::Arc;
use std::time::{Duration, Instant};

use camel_runtime::prelude::*;
use support::servers::Broker;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use workloads::key_store::{KeyStore, repository};
use workloads::summary::median;

use crate::brokers::{Benched, WINDOW, order};

const WARM_UP_MESSAGES: usize = 1000;
const MESSAGES: usize = 1000;
/// Time for the route to confirm the key and acknowledge, so that the next message finds it idle.
const PAUSE: Duration = Duration::from_millis(5);

/// Reports when an exchange reaches it.
#[derive(Clone)]
struct Stamp(UnboundedSender<Instant>);

impl Stamp {
    fn note(&self) -> Result<(), BoxError> {
        Ok(self.0.send(Instant::now())?)
    }
}

struct Side {
    context: CamelContext,
    input: Producer,
    stamps: UnboundedReceiver<Instant>,
    /// For each message, the microseconds to the route's last step: from the send, and from its
    /// first step.
    times: Vec<[f64; 2]>,
}

impl Side {
    async fn start<K: Benched>(
        broker: &Broker<K>,
        feeder: &CamelContext,
        keys: Option<Arc<dyn IdempotentRepository>>,
        has_window: bool,
    ) -> Result<Self, BoxError> {
        let names = ["in", "out"].map(|name| format!("{name}.{has_window}"));
        for name in &names {
            broker.send(name, []).await;
        }
        let [input, output] = names.map(|name| K::queue(&name));
        let producer = feeder.producer(input.clone())?;
        let (sender, stamps) = mpsc::unbounded_channel();
        let [first, last] = [sender.clone(), sender].map(Stamp);
        let context = CamelContext::new();
        K::register(&context, &broker.url())?;
        context.add_route(match (keys, has_window) {
            (None, false) => route! {
                from(input).dead_letter("log:dead")
                    .process(move |_| first.note()).to(output).process(move |_| last.note())
            },
            (None, true) => route! {
                from(input).window(WINDOW).dead_letter("log:dead")
                    .process(move |_| first.note()).to(output).process(move |_| last.note())
            },
            (Some(keys), false) => route! {
                from(input).dead_letter("log:dead").process(move |_| first.note())
                    .idempotent_consumer(header("order"), repository = keys) { .to(output) }
                    .process(move |_| last.note())
            },
            (Some(keys), true) => route! {
                from(input).window(WINDOW).dead_letter("log:dead").process(move |_| first.note())
                    .idempotent_consumer(header("order"), repository = keys) { .to(output) }
                    .process(move |_| last.note())
            },
        })?;
        context.start().await?;
        Ok(Self { context, input: producer, stamps, times: Vec::new() })
    }

    async fn time_one(&mut self, id: usize) -> Result<(), BoxError> {
        let (message, sent) = (order(id), Instant::now());
        self.input.send(message).await?;
        let first = self.stamps.recv().await.ok_or("the route has ended")?;
        let last = self.stamps.recv().await.ok_or("the route has ended")?;
        self.times.push([sent, first].map(|began| (last - began).as_secs_f64() * 1e6));
        tokio::time::sleep(PAUSE).await;
        Ok(())
    }
}

pub async fn compare<K: Benched>(name: &str, store: Option<KeyStore>) -> Result<(), BoxError> {
    let broker = Broker::<K>::start().ok_or("the broker is missing")?;
    let feeder = CamelContext::new();
    K::register(&feeder, &broker.url())?;
    let mut sides = Vec::new();
    for has_window in [true, false] {
        let keys = match &store {
            Some(store) => Some(repository(&store.emptied().await?).await?),
            None => None,
        };
        sides.push(Side::start(&broker, &feeder, keys, has_window).await?);
    }
    feeder.start().await?;
    for id in 0..(WARM_UP_MESSAGES + MESSAGES) * 2 {
        sides[id % 2].time_one(id).await?;
    }
    for (span, start) in ["the send", "the first step"].into_iter().enumerate() {
        let [with, without] = [&sides[0], &sides[1]]
            .map(|side| median(side.times[WARM_UP_MESSAGES..].iter().map(|times| times[span])));
        let ratio = with / without;
        println!("{name}, from {start}: {with:.0} against {without:.0} µs, ratio {ratio:.2}");
    }
    for side in sides {
        side.context.stop().await?;
    }
    for output in ["out.true", "out.false"] {
        broker.until_holding(output, WARM_UP_MESSAGES + MESSAGES).await;
    }
    Ok(feeder.stop().await?)
}
