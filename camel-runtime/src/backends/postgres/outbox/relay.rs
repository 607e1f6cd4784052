//! Taking messages from the outbox. Only the oldest message of a key can be taken, so each key
//! stays in order with any number of relays.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until, timeout};

use super::agenda::{Agenda, Candidate};
use super::finder::Finder;
use super::pace::Pace;
use super::problems::{Problems, Task};
use super::rows::{LeasedRow, RowId, Rows, TakenRow};
use super::search::{Lane, WINDOW};
use super::taken::{Outcome, Settlement, Taken};
use super::{Table, backlog};
use crate::backend::lease::MessageLeases;
use crate::backend::settler::Settler;
use crate::backend::{Backoff, RedeliveryDelay, SourceMonitor};
use crate::{CamelError, Intake, Message};

/// A shorter lease could end before a message has crossed from the server, and none would start.
const MIN_LEASE: Duration = Duration::from_secs(1);
/// The waits while the database fails.
const RETRIES: Backoff = Backoff::doubling(Duration::from_millis(100), Duration::from_secs(2));
/// How many more candidates a take names than it needs, since other relays may have been quicker.
const SPARE_CANDIDATES: usize = 32;
/// When to ask again for a lane whose head another relay took first.
const LOST_RACE_WAIT: Duration = Duration::from_secs(1);

pub(super) struct RelayOptions {
    pub(super) prefetch: usize,
    pub(super) poll: Duration,
    pub(super) lease: Duration,
    pub(super) redelivery_delay: RedeliveryDelay,
}

/// What outlasts a run, since a route that is resumed may still have exchanges from its last one.
pub(super) struct Relay {
    table: Table,
    options: RelayOptions,
    monitor: SourceMonitor,
    problems: Arc<Problems>,
    rows: Arc<Rows>,
    leases: MessageLeases<LeasedRow>,
    settler: Arc<Settler<Rows>>,
}

/// One run of a relay.
struct Feed<'a> {
    relay: &'a Relay,
    intake: &'a Intake,
    finder: Finder<'a>,
    agenda: Agenda,
    pace: Pace,
    unsettled: usize,
    /// Each taken message sends once, so the prefetch bounds the channel.
    settled: UnboundedSender<(Lane, Outcome)>,
    /// Whether a message has been taken since the last search.
    has_taken: bool,
    /// When a take last failed, while that failure is reported.
    take_failed_at: Option<Instant>,
}

impl Relay {
    pub(super) fn new(table: Table, mut options: RelayOptions, monitor: SourceMonitor) -> Self {
        options.lease = options.lease.max(MIN_LEASE);
        let problems = Arc::new(Problems::new(monitor.clone()));
        let rows = Arc::new(Rows::new(table.clone(), Arc::clone(&problems)));
        let leases = MessageLeases::new(options.lease);
        let settler = Settler::new(Arc::clone(&rows));
        Self { table, options, monitor, problems, rows, leases, settler }
    }

    /// It never ends, not for an error either, since the exchanges that are running need their leases.
    pub(super) async fn run(&self, intake: &Intake) -> Infallible {
        self.problems.clear();
        let feeding = async {
            self.feed(intake).await;
            pending().await
        };
        tokio::select! {
            biased;
            never = self.leases.keep_renewing(&*self.rows) => never,
            never = self.settler.keep_retrying() => never,
            never = backlog::keep_reporting(&self.table, &self.monitor, &self.problems) => never,
            never = feeding => never,
        }
    }

    /// Delivers messages until the route begins to stop.
    async fn feed(&self, intake: &Intake) {
        let (settled, mut outcomes) = unbounded_channel();
        let mut feed = Feed {
            relay: self,
            intake,
            finder: Finder::new(&self.table, self.options.poll),
            agenda: Agenda::default(),
            pace: Pace::default(),
            unsettled: 0,
            settled,
            has_taken: false,
            take_failed_at: None,
        };
        let mut retries = 0_u32;
        loop {
            let next_step = feed.next_step();
            // The timer would round a time that has come up to its next millisecond.
            let is_time = async {
                match next_step {
                    Some(time) if time <= Instant::now() => {}
                    Some(time) => sleep_until(time).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                biased;
                () = intake.stopping() => return,
                Some((lane, outcome)) = outcomes.recv() => {
                    feed.note_settled(lane, outcome);
                    continue;
                }
                () = is_time => {}
            }
            if feed.step().await.is_ok() {
                retries = 0;
            } else {
                _ = timeout(RETRIES.wait(retries), intake.stopping()).await;
                retries = retries.saturating_add(1);
            }
        }
    }
}

impl Feed<'_> {
    /// When there is next something to do, or `None` if a message must settle first.
    fn next_step(&self) -> Option<Instant> {
        let has_work =
            if self.agenda.has_candidates() { Instant::now() } else { self.finder.next_read() };
        let time = self.pace.resumes_at().map_or(has_work, |resumes| resumes.max(has_work));
        (self.unsettled < self.relay.options.prefetch).then_some(time)
    }

    fn note_settled(&mut self, lane: Lane, outcome: Outcome) {
        self.unsettled -= 1;
        match outcome {
            Outcome::Acknowledged => {
                self.pace.note_success();
                match lane {
                    Lane::Key(_) => self.finder.follow(lane),
                    Lane::Alone(_) => self.agenda.release(&lane),
                }
            }
            Outcome::HandedBack { wait, has_failed, .. } => {
                if has_failed {
                    self.pace.note_failure();
                }
                self.agenda.postpone(lane, wait);
            }
        }
    }

    /// Searches, takes what there is room for, and delivers it.
    async fn step(&mut self) -> Result<(), CamelError> {
        let problems = &self.relay.problems;
        let is_busy = std::mem::take(&mut self.has_taken) || self.agenda.has_candidates();
        let found = self.finder.find(&mut self.agenda, is_busy, self.pace.is_slow()).await;
        problems.note(Task::Search, found)?;
        if !self.agenda.has_candidates() {
            self.review_take_failure();
            return Ok(());
        }
        // A stop must wait until each row that is taken has been delivered or handed back.
        let _work = self.intake.hold()?;
        let taken = match self.take().await {
            Ok(taken) => taken,
            Err(error) => {
                self.take_failed_at = Some(Instant::now());
                return problems.note(Task::Take, Err(error));
            }
        };
        self.review_take_failure();
        self.deliver(taken).await;
        Ok(())
    }

    /// A take that timed out may have locked or leased its rows, so finding nothing to take proves
    /// nothing. Its failure stands until a take gives rows, or there has been time for another to fail.
    fn review_take_failure(&mut self) {
        let Relay { table, options, problems, .. } = self.relay;
        let limit = options.lease.saturating_add(table.database.timeout);
        if self.take_failed_at.take_if(|at| self.has_taken || at.elapsed() > limit).is_some() {
            problems.set(Task::Take, None);
        }
    }

    async fn take(&mut self) -> Result<Vec<(TakenRow, Taken)>, CamelError> {
        let Relay { options, rows, leases, settler, .. } = self.relay;
        let count = (options.prefetch - self.unsettled).min(self.pace.allowance()).min(WINDOW);
        let mut candidates = self.agenda.candidates(count + SPARE_CANDIDATES, self.pace.is_slow());
        let ids: Vec<&RowId> = candidates.iter().map(|candidate| &candidate.head.row).collect();
        let asked_at = Instant::now();
        let taken = match rows.take(&ids, count, options.lease).await {
            Ok(taken) => taken,
            Err(error) => {
                self.agenda.put_back(candidates);
                return Err(error);
            }
        };
        if let Some(last) = taken.last().filter(|_| taken.len() == count) {
            self.agenda.put_back(candidates.split_off(candidates.len().min(last.index + 1)));
        }

        let mut taken = taken.into_iter().peekable();
        let mut all = Vec::new();
        for (index, Candidate { head, .. }) in candidates.into_iter().enumerate() {
            let Some(row) = taken.next_if(|row| row.index == index) else {
                self.agenda.postpone(head.lane, LOST_RACE_WAIT);
                continue;
            };
            let leased = LeasedRow { row: head.row, owner: Arc::clone(&row.owner) };
            let settlement = Settlement {
                lease: leases.hold(leased.clone(), asked_at),
                leased,
                outcome: Outcome::untried(row.outages),
                lane: head.lane,
                settled: self.settled.clone(),
            };
            let handle = Taken {
                settlement,
                settler: Arc::clone(settler),
                redelivery_delay: options.redelivery_delay,
                outages: row.outages,
            };
            all.push((row, handle));
        }
        self.unsettled += all.len();
        self.pace.note_taken(all.len());
        self.has_taken = !all.is_empty();
        if asked_at.elapsed() > options.lease / 4 {
            _ = leases.renew(&**rows).await;
        }
        Ok(all)
    }

    /// Delivers the rows to the route. If that begins to stop, the rest are handed back together.
    async fn deliver(&self, taken: Vec<(TakenRow, Taken)>) {
        let mut taken = taken.into_iter();
        for (row, handle) in taken.by_ref() {
            let label = |message: Message| {
                message
                    .with_header("CamelOutboxId", &*handle.settlement.leased.row.id)
                    .with_header("CamelOutboxFailures", row.failures)
            };
            let delivered = match Message::decode(&row.message) {
                Ok(message) => self.intake.deliver(label(message), handle).await,
                Err(problem) => {
                    let message = label(Message::new(&*row.message));
                    self.intake.deliver_unreadable(message, problem, handle).await
                }
            };
            if delivered.is_err() {
                break;
            }
        }
        let rest: Vec<_> =
            taken.map(|(row, handle)| handle.settle(Outcome::untried(row.outages))).collect();
        for handed_back in rest {
            _ = handed_back.await;
        }
    }
}
