//! Taking rows, delivering them, and giving up their leases.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::fmt;
use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use super::leases::{Candidates, LeaseTable, Leased};
use super::query::{Found, MAX_KEY, Query};
use super::taken::{Consumer, Delivered, Held, Outcome, Taken};
use crate::backend::lease::MessageLeases;
use crate::backend::sql::SqlStatement;
use crate::backend::{Ability, Backoff, RedeliveryDelay, SourceMonitor, log, quoted};
use crate::{CamelError, Intake, LogLevel, Message};

/// The waits while the database fails.
const RETRIES: Backoff = Backoff::doubling(Duration::from_millis(100), Duration::from_secs(2));
/// The most rows that one statement takes or releases.
const MAX_BATCH: usize = 1000;
/// After this many failures in a row, this many rows are taken each second. Otherwise an outage would
/// run through the whole table.
const SLOW_PACE: usize = 100;
const SECOND: Duration = Duration::from_secs(1);
/// The wait of a row that cannot be delivered until someone changes it.
const UNREADABLE_WAIT: Duration = Duration::from_secs(30);

pub(super) struct PollerOptions {
    pub(super) route_id: String,
    pub(super) prefetch: usize,
    pub(super) poll: Duration,
    pub(super) lease: Duration,
    pub(super) redelivery_delay: RedeliveryDelay,
}

/// It outlasts a run, since a route that is resumed may still have exchanges from its last one.
pub(super) struct Poller {
    options: PollerOptions,
    query: Arc<Query>,
    table: LeaseTable,
    consumer: Arc<Consumer>,
    monitor: SourceMonitor,
    leases: MessageLeases<Leased>,
    /// A permit for each row of the prefetch.
    room: Arc<Semaphore>,
    failures_in_a_row: AtomicUsize,
}

impl Poller {
    pub(super) fn new(
        options: PollerOptions,
        query: Arc<Query>,
        table: LeaseTable,
        on_consume: Arc<SqlStatement>,
        monitor: SourceMonitor,
    ) -> Self {
        let consumer = Consumer {
            query: Arc::clone(&query),
            on_consume,
            redelivery_delay: options.redelivery_delay,
            monitor: monitor.clone(),
            failed_at: Mutex::default(),
        };
        Self {
            leases: MessageLeases::new(options.lease),
            room: Arc::new(Semaphore::new(options.prefetch)),
            consumer: Arc::new(consumer),
            failures_in_a_row: AtomicUsize::new(0),
            options,
            query,
            table,
            monitor,
        }
    }

    /// It never ends, not for an error either, since the exchanges that are running need their leases.
    pub(super) async fn run(&self, intake: &Intake) -> Infallible {
        let (settled, outcomes) = unbounded_channel();
        let feeding = async {
            self.feed(intake, &settled).await;
            pending().await
        };
        tokio::select! {
            biased;
            never = self.leases.keep_renewing(&self.table) => never,
            never = self.keep_releasing(outcomes) => never,
            never = self.keep_counting() => never,
            never = feeding => never,
        }
    }

    fn log(&self, level: LogLevel, text: fmt::Arguments<'_>) {
        log(level, Some(&self.options.route_id), text);
    }

    /// Delivers rows until the route begins to stop.
    async fn feed(&self, intake: &Intake, settled: &UnboundedSender<Held>) {
        let mut order = [Candidates::Due, Candidates::New];
        let mut retries = 0_u32;
        loop {
            let mut room = tokio::select! {
                biased;
                () = intake.stopping() => return,
                Ok(room) = Arc::clone(&self.room).acquire_owned() => room,
            };
            let is_slow = self.failures_in_a_row.load(Relaxed) >= SLOW_PACE;
            let more =
                self.room.available_permits().min(if is_slow { SLOW_PACE } else { MAX_BATCH } - 1);
            if let Ok(more) =
                Arc::clone(&self.room).try_acquire_many_owned(more.try_into().unwrap_or(0))
            {
                room.merge(more);
            }
            let result = self.take_and_deliver(order, room, intake, settled).await;
            // New rows and retries come first in turn, so that neither can keep the others out.
            order.reverse();
            let wait = match result {
                Ok(has_taken) => {
                    retries = 0;
                    self.monitor.recovered(Ability::Receive);
                    match (has_taken, is_slow) {
                        (false, _) => self.options.poll,
                        (true, true) => SECOND,
                        (true, false) => continue,
                    }
                }
                Err(CamelError::NotRunning) => return,
                Err(error) => {
                    self.monitor.failed(Ability::Receive, error.with_causes());
                    retries = retries.saturating_add(1);
                    RETRIES.wait(retries - 1)
                }
            };
            _ = timeout(wait, intake.stopping()).await;
        }
    }

    /// Returns whether there was anything to take. After an error, the rows that are left are released.
    async fn take_and_deliver(
        &self,
        order: [Candidates; 2],
        mut room: OwnedSemaphorePermit,
        intake: &Intake,
        settled: &UnboundedSender<Held>,
    ) -> Result<bool, CamelError> {
        let work: Arc<Mutex<dyn Send>> = Arc::new(Mutex::new(intake.hold()?));
        let mut taken: HashMap<Arc<str>, Taken> = HashMap::new();
        for candidates in order {
            if room.num_permits() == 0 {
                break;
            }
            let asked_at = Instant::now();
            for leased in
                self.table.take(candidates, room.num_permits(), self.options.lease).await?
            {
                let Some(room) = room.split(1) else { break };
                let key = Arc::clone(&leased.key);
                let held = Held {
                    lease: self.leases.hold(leased.clone(), asked_at),
                    leased,
                    outcome: Outcome::Untried,
                    _room: room,
                    _age: self.monitor.unsettled_since(asked_at),
                    _work: Arc::clone(&work),
                };
                taken.insert(key, Taken::new(held, settled.clone()));
            }
            if asked_at.elapsed() > self.options.lease / 4 {
                _ = self.leases.renew(&self.table).await;
            }
        }
        drop(room);
        if taken.is_empty() {
            return Ok(false);
        }
        let keys: Vec<&str> = taken.keys().map(|key| &**key).collect();
        let found = self.read(&keys).await?;
        for delivered in self.pair(found, taken) {
            intake.deliver(Message::new(delivered.row.clone()), delivered).await?;
        }
        Ok(true)
    }

    /// If one row makes the query fail, as by a cast, the others are still found.
    async fn read(&self, keys: &[&str]) -> Result<Vec<Found>, CamelError> {
        match self.query.read(keys).await {
            Err(error) if may_be_about_a_row(&error) => {}
            answer => return answer,
        }
        let mut found = Vec::new();
        for key in keys {
            match self.query.read(&[key]).await {
                Ok(rows) => found.extend(rows),
                Err(error) if !may_be_about_a_row(&error) => return Err(error),
                Err(error) => found.push(((*key).to_owned(), Err(error))),
            }
        }
        Ok(found)
    }

    /// Gives each row its lease, and settles the leases that have no row to deliver.
    fn pair(&self, found: Vec<Found>, mut taken: HashMap<Arc<str>, Taken>) -> Vec<Delivered> {
        let mut seen = HashSet::new();
        let keys = found.iter().map(|(key, _)| key);
        let shared: HashSet<String> = keys.filter(|key| !seen.insert(*key)).cloned().collect();
        let mut rows = Vec::new();
        for (key, row) in found {
            let Some(taken) = taken.remove(key.as_str()) else { continue };
            let problem = match row {
                // Consuming one of them might consume the others unseen.
                Ok(_) if shared.contains(&key) => "another row has the same `key`".to_owned(),
                Ok(row) => {
                    rows.push(Delivered { taken, row, consumer: Arc::clone(&self.consumer) });
                    continue;
                }
                Err(error) => error.with_causes().to_string(),
            };
            let key = quoted(&key);
            self.log(LogLevel::Error, format_args!("the row {key} is left where it is: {problem}"));
            taken.settle(Outcome::Failed(UNREADABLE_WAIT));
        }
        for taken in taken.into_values() {
            taken.settle(Outcome::Gone);
        }
        rows
    }

    async fn keep_releasing(&self, mut outcomes: UnboundedReceiver<Held>) -> Infallible {
        let mut has_warned = false;
        let mut batch = Vec::new();
        while outcomes.recv_many(&mut batch, MAX_BATCH).await > 0 {
            let remaining = self.remaining(&batch).await;
            if let Some(key) = remaining.iter().next().filter(|_| !has_warned) {
                has_warned = true;
                let key = quoted(key);
                self.log(LogLevel::Warn, format_args!(
                    "the query still gives the row {key} after `on_consume`, so it will be delivered again"
                ));
            }
            let mut releases = Vec::new();
            for Held { leased, outcome, .. } in &batch {
                let wait = match *outcome {
                    Outcome::Untried => Some(Duration::ZERO),
                    Outcome::Gone => None,
                    Outcome::Consumed => {
                        self.failures_in_a_row.store(0, Relaxed);
                        remaining.contains(&*leased.key).then_some(self.options.poll)
                    }
                    Outcome::Failed(wait) => {
                        self.failures_in_a_row.fetch_add(1, Relaxed);
                        Some(wait)
                    }
                };
                releases.push((leased, wait));
            }
            if let Err(error) = self.table.release(&releases).await {
                let error = error.with_causes();
                self.log(
                    LogLevel::Warn,
                    format_args!("rows stay taken until their `lease` ends: {error}"),
                );
            }
            batch.clear();
        }
        pending().await
    }

    /// The consumed rows that the query still gives. They wait for `poll`, or an `on_consume` with a
    /// mistake would send the same rows as fast as the route can.
    async fn remaining(&self, batch: &[Held]) -> HashSet<String> {
        let consumed = batch.iter().filter(|held| held.outcome == Outcome::Consumed);
        let keys: Vec<&str> = consumed.map(|held| &*held.leased.key).collect();
        if keys.is_empty() {
            return HashSet::new();
        }
        self.query.read(&keys).await.into_iter().flatten().map(|(key, _)| key).collect()
    }

    async fn keep_counting(&self) -> Infallible {
        let mut reported = 0;
        loop {
            let counts = self.query.count().await.ok();
            self.monitor.set_depth(counts.map(|(depth, _)| depth));
            let keyless = counts.map_or(reported, |(_, keyless)| keyless);
            if keyless > std::mem::replace(&mut reported, keyless) {
                self.log(LogLevel::Error, format_args!(
                    "{keyless} rows are left where they are: their `key` is null, or longer than {MAX_KEY} bytes"
                ));
            }
            // Another process may have consumed the row that failed here, so no success need follow.
            let PollerOptions { lease, redelivery_delay, .. } = self.options;
            self.consumer.forget_failure(lease.saturating_add(redelivery_delay.0));
            sleep(SourceMonitor::SAMPLE_INTERVAL).await;
        }
    }
}

/// An outage is not, and nor is a missing table, column or right, whose codes start with 42.
fn may_be_about_a_row(error: &CamelError) -> bool {
    let code = error.find::<tokio_postgres::Error>().and_then(tokio_postgres::Error::code);
    !error.is_outage() && !code.is_some_and(|code| code.code().starts_with("42"))
}
