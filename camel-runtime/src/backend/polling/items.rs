//! What a poller knows of each item, and what follows from that for its health.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Listed, Listing};
use crate::backend::{Ability, Age, Backoff, Jitter, RedeliveryDelay, SourceMonitor, log};
use crate::{HandBack, LogLevel};

/// The wait of an item that keeps failing grows to this.
const MAX_WAIT_AFTER_FAILURE: Duration = Duration::from_mins(5);
/// The same for one that cannot be opened.
const MAX_WAIT_TO_OPEN: Duration = Duration::from_secs(30);

pub(super) struct Items<T> {
    pub(super) monitor: SourceMonitor,
    poll: Duration,
    stable_for: Duration,
    known: Mutex<Known<T>>,
}

struct Known<T> {
    entries: HashMap<String, Entry<T>>,
    /// How many entries count in the backlog.
    unfinished: usize,
    unreadable: usize,
    stalled: usize,
    is_listed: bool,
}

struct Entry<T> {
    version: String,
    /// `None` once this version is remembered.
    work: Option<Box<Work<T>>>,
}

struct Work<T> {
    item: Arc<T>,
    /// When it may be taken, or `None` while it is.
    due: Option<Instant>,
    /// Whether no poll has offered it yet.
    is_new: bool,
    trouble: Option<Trouble>,
    /// How many times in a row it has had trouble.
    tries: u32,
    /// `None` if the item does not count in the backlog.
    age: Option<Age>,
}

/// What came of the last try.
enum Trouble {
    Outage,
    Failed,
    /// It is listed and cannot be found, as the marker of a folder in a bucket is.
    Missing,
    Unreadable,
    Forbidden(String),
}

/// What has happened to an item.
pub(super) enum Outcome {
    Taken,
    Remembered,
    Removed,
    HandedBack(HandBack),
    /// Its exchange was dropped.
    Dropped,
    NotOpened,
    Missing,
    Unreadable(String),
    Forbidden(String),
}

/// An item that may be taken now.
pub(super) struct Due<T> {
    pub(super) name: String,
    pub(super) version: String,
    pub(super) item: Arc<T>,
    pub(super) is_new: bool,
    /// Whether it has had trouble before. Such items come last.
    pub(super) is_retry: bool,
}

impl<T> Entry<T> {
    fn is_taken(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.due.is_none())
    }

    fn is_in_backlog(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.age.is_some())
    }
}

impl<T> Items<T> {
    pub(super) fn new(monitor: SourceMonitor, poll: Duration, stable_for: Duration) -> Self {
        let entries = HashMap::new();
        let known = Known { entries, unfinished: 0, unreadable: 0, stalled: 0, is_listed: false };
        Self { monitor, poll, stable_for, known: Mutex::new(known) }
    }

    /// Returns the items to take, in order, and when the next is due that should not wait for a poll.
    pub(super) fn note_listing(&self, listing: Listing<T>) -> (Vec<Due<T>>, Option<Instant>) {
        let now = Instant::now();
        let mut known = self.known.lock();
        let mut before = std::mem::take(&mut known.entries);
        known.entries.reserve(listing.items.len());
        let mut first = Vec::new();
        let mut retries = Vec::new();
        let mut next: Option<Instant> = None;
        for Listed { name, version, item } in listing.items {
            let earlier = before.remove(&name).filter(|it| it.version == version || it.is_taken());
            let mut entry = earlier.unwrap_or_else(|| self.new_entry(version, item, now));
            if let Some(work) = &mut entry.work
                && let Some(time) = work.due
            {
                if time <= now {
                    let due = Due {
                        name: name.clone(),
                        version: entry.version.clone(),
                        item: Arc::clone(&work.item),
                        is_new: std::mem::take(&mut work.is_new),
                        is_retry: work.trouble.is_some(),
                    };
                    if due.is_retry { retries.push((time, due)) } else { first.push(due) }
                } else if work.is_new {
                    next = Some(next.map_or(time, |next| next.min(time)));
                }
            }
            known.entries.insert(name, entry);
        }
        known.entries.extend(before.into_iter().filter(|(_, entry)| entry.is_taken()));
        known.unfinished = known.entries.values().filter(|entry| entry.is_in_backlog()).count();
        known.unreadable = listing.unreadable;
        known.stalled = listing.stalled;
        known.is_listed = true;
        self.monitor.set_depth(known.depth());

        retries.sort_by_key(|(time, _)| *time);
        first.extend(retries.into_iter().map(|(_, due)| due));
        (first, next)
    }

    fn new_entry(&self, version: String, item: T, now: Instant) -> Entry<T> {
        let work = Work {
            item: Arc::new(item),
            due: Some(now + self.stable_for),
            is_new: true,
            trouble: None,
            tries: 0,
            age: Some(self.monitor.unsettled_since(now)),
        };
        Entry { version, work: Some(Box::new(work)) }
    }

    pub(super) fn note_no_listing(&self) {
        self.known.lock().is_listed = false;
        self.monitor.set_depth(None);
    }

    pub(super) fn is_waiting(&self, name: &str) -> bool {
        let known = self.known.lock();
        known.entries.get(name).is_some_and(|entry| entry.work.is_some() && !entry.is_taken())
    }

    pub(super) fn note(&self, name: &str, outcome: Outcome) {
        let mut known = self.known.lock();
        let Some(entry) = known.entries.get_mut(name) else { return };
        let was_in_backlog = entry.is_in_backlog();
        let is_removed = matches!(outcome, Outcome::Removed);
        entry.work = entry.work.take().and_then(|work| self.after(outcome, work));
        let is_in_backlog = entry.is_in_backlog();
        if is_removed {
            known.entries.remove(name);
        }
        known.unfinished += usize::from(is_in_backlog);
        known.unfinished -= usize::from(was_in_backlog);
        self.monitor.set_depth(known.depth());
    }

    /// What is left to do for an item after `outcome`.
    fn after(&self, outcome: Outcome, mut work: Box<Work<T>>) -> Option<Box<Work<T>>> {
        let now = Instant::now();
        let growing = |max: Duration| {
            let max = max.max(self.poll);
            Backoff { first: self.poll, factor: 2.0, max, jitter: Jitter::Longer }.wait(work.tries)
        };
        let was_unreadable =
            matches!(work.trouble, Some(Trouble::Unreadable | Trouble::Forbidden(_)));
        let (trouble, wait) = match outcome {
            Outcome::Remembered | Outcome::Removed => return None,
            Outcome::Taken => {
                work.due = None;
                work.trouble.take_if(|trouble| !matches!(trouble, Trouble::Failed));
                work.age.get_or_insert_with(|| self.monitor.unsettled_since(now));
                return Some(work);
            }
            Outcome::Dropped => (Trouble::Outage, Duration::ZERO),
            Outcome::HandedBack(reason) => {
                let wait = RedeliveryDelay(self.poll).after(&reason, work.tries);
                if reason.counts_as_attempt() {
                    (Trouble::Failed, wait.max(growing(MAX_WAIT_AFTER_FAILURE)))
                } else {
                    (Trouble::Outage, wait)
                }
            }
            Outcome::NotOpened => (Trouble::Outage, growing(MAX_WAIT_TO_OPEN)),
            Outcome::Missing => (Trouble::Missing, growing(MAX_WAIT_TO_OPEN)),
            Outcome::Unreadable(problem) => {
                if !was_unreadable {
                    log(LogLevel::Error, None, format_args!("{problem}; it will be tried again"));
                }
                (Trouble::Unreadable, growing(MAX_WAIT_TO_OPEN))
            }
            Outcome::Forbidden(problem) => (Trouble::Forbidden(problem), growing(MAX_WAIT_TO_OPEN)),
        };
        if matches!(trouble, Trouble::Missing) {
            work.age = None;
        }
        work.due = Some(now + wait);
        work.trouble = Some(trouble);
        work.tries = work.tries.saturating_add(1);
        Some(work)
    }

    /// For a poll that has met no fault of the whole source.
    pub(super) fn report_access(&self) {
        let known = self.known.lock();
        let forbidden = known.troubles().find_map(|trouble| match trouble {
            Some(Trouble::Forbidden(problem)) => Some(problem),
            _ => None,
        });
        match forbidden {
            Some(problem) => self.monitor.failed(Ability::Receive, problem),
            None => self.monitor.recovered(Ability::Receive),
        }
    }

    /// How many items have failed or cannot be read, or `None` if there is more to wait for.
    pub(super) fn left_over(&self) -> Option<usize> {
        let known = self.known.lock();
        known.troubles().try_fold(known.unreadable, |count, trouble| match trouble? {
            Trouble::Outage | Trouble::Missing => None,
            Trouble::Failed | Trouble::Unreadable | Trouble::Forbidden(_) => Some(count + 1),
        })
    }
}

impl<T> Known<T> {
    /// The trouble, if any, of each item that is not finished.
    fn troubles(&self) -> impl Iterator<Item = Option<&Trouble>> {
        self.entries.values().filter_map(|entry| Some(entry.work.as_ref()?.trouble.as_ref()))
    }

    fn depth(&self) -> Option<u64> {
        self.is_listed.then_some((self.unfinished + self.unreadable + self.stalled) as u64)
    }
}
