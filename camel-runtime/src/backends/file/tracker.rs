//! What a source knows of each file in its folder, and what follows from that for its health.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::entry::{describe, log_unreadable};
use super::moving::Move;
use super::scan::Scan;
use super::unfinished::{Transfers, log_stalled};
use super::{Stamp, is_exhaustion, is_fault_of_entry};
use crate::HandBack;
use crate::backend::{Ability, Age, RedeliveryDelay, SourceMonitor};

pub(super) struct Tracker {
    uri: Arc<str>,
    monitor: SourceMonitor,
    delay: RedeliveryDelay,
    stable_for: Duration,
    known: Mutex<Known>,
    all_settled: Notify,
}

#[derive(Default)]
struct Known {
    files: HashMap<PathBuf, Entry>,
    taken: usize,
    /// Why the last scan failed, if it did.
    scan_failure: Option<io::Error>,
    /// The entries that the last scan could not read.
    scan_faults: HashMap<PathBuf, io::Error>,
    /// Those of them that may hold files for us. Each counts as one message in the backlog.
    hiding_files: HashMap<PathBuf, Age>,
    transfers: Transfers,
}

struct Entry {
    stamp: Stamp,
    state: State,
    /// How many times in a row this version has been handed back in an outage.
    outages: u32,
    read_failures: Arc<AtomicU32>,
    _age: Age,
}

enum State {
    /// The file may be taken from this time on, if its stamp stays the same.
    New(Instant),
    /// The file was handed back, and waits until this time.
    Returned(Instant),
    /// The last try to take the file failed.
    Unreadable(io::Error),
    Taken,
    /// The file's exchange has ended, so it must not run again. The text says why it is still here.
    Unmoved(Box<Move>, String),
}

/// How the claim on a file ended.
pub(super) enum Outcome {
    Moved,
    Unmoved(Move, String),
    Outage(HandBack),
    Dropped,
}

/// The files that may be taken now, in order, and when the next new one may be.
#[derive(Default)]
pub(super) struct Due {
    pub(super) files: Vec<(PathBuf, Stamp)>,
    pub(super) next: Option<Instant>,
}

impl Tracker {
    pub(super) fn new(
        uri: Arc<str>,
        monitor: SourceMonitor,
        delay: RedeliveryDelay,
        stable_for: Duration,
    ) -> Self {
        Self {
            uri,
            monitor,
            delay,
            stable_for,
            known: Mutex::default(),
            all_settled: Notify::new(),
        }
    }

    pub(super) fn note_scan(&self, scan: io::Result<Scan>) -> Due {
        let mut known = self.known.lock();
        let Scan { files, unfinished, faults } = match scan {
            Ok(scan) => scan,
            Err(error) => {
                known.scan_failure = Some(error);
                return Due::default();
            }
        };
        known.scan_failure = None;
        for (path, error) in &faults {
            if !known.scan_faults.contains_key(path) {
                log_unreadable(&self.uri, path, error);
            }
        }
        known.scan_faults = faults.into_iter().collect();
        for path in known.transfers.note_scan(unfinished, &self.monitor) {
            log_stalled(&describe(&self.uri, &path));
        }

        let now = Instant::now();
        let mut ages = std::mem::take(&mut known.hiding_files);
        let with_age = |path: &PathBuf| {
            (path.clone(), ages.remove(path).unwrap_or_else(|| self.monitor.unsettled_since(now)))
        };
        let faulty = known.scan_faults.keys().filter(|path| !path.ends_with("lost+found"));
        known.hiding_files = faulty.map(with_age).collect();

        let mut before = std::mem::take(&mut known.files);
        let mut due = Due::default();
        for (path, stamp) in files {
            let entry = before
                .remove(&path)
                .filter(|entry| entry.stamp == stamp || matches!(entry.state, State::Taken))
                .unwrap_or_else(|| self.new_entry(stamp, now));
            match entry.state {
                State::New(time) if time > now => {
                    due.next = Some(due.next.map_or(time, |next| next.min(time)));
                }
                // This one waits for a later poll. A scan for each would never end in a long outage.
                State::Returned(time) if time > now => {}
                State::Taken | State::Unmoved(..) => {}
                _ => due.files.push((path.clone(), stamp)),
            }
            known.files.insert(path, entry);
        }
        before.retain(|_, entry| matches!(entry.state, State::Taken | State::Unmoved(..)));
        known.files.extend(before);
        due
    }

    fn new_entry(&self, stamp: Stamp, now: Instant) -> Entry {
        let state = State::New(now + self.stable_for);
        Entry {
            stamp,
            state,
            outages: 0,
            read_failures: Arc::default(),
            _age: self.monitor.unsettled_since(now),
        }
    }

    /// Returns the file's count of failed reads.
    pub(super) fn note_taken(&self, path: &Path, stamp: Stamp) -> Arc<AtomicU32> {
        let mut known = self.known.lock();
        known.taken += 1;
        let entry = known.files.entry(path.to_owned());
        let entry = entry.or_insert_with(|| self.new_entry(stamp, Instant::now()));
        entry.state = State::Taken;
        Arc::clone(&entry.read_failures)
    }

    /// The file was not taken: for `error`, or else because it is locked, has changed or has gone.
    pub(super) fn note_not_taken(&self, path: &Path, error: Option<io::Error>) {
        let mut known = self.known.lock();
        let Some(Entry { state, .. }) = known.files.get_mut(path) else { return };
        match (&*state, error) {
            (State::Unreadable(_), Some(error)) => *state = State::Unreadable(error),
            (State::Unreadable(_), None) => *state = State::New(Instant::now()),
            (_, Some(error)) => {
                if !is_exhaustion(&error) {
                    log_unreadable(&self.uri, path, &error);
                }
                *state = State::Unreadable(error);
            }
            (_, None) => {}
        }
    }

    pub(super) fn note_settled(&self, path: &Path, outcome: Outcome) {
        let mut known = self.known.lock();
        match (outcome, known.files.get_mut(path)) {
            (Outcome::Moved, _) | (_, None) => drop(known.files.remove(path)),
            (Outcome::Unmoved(planned, problem), Some(entry)) => {
                self.monitor.failed(Ability::Acknowledge, &problem);
                entry.stamp = planned.stamp;
                entry.state = State::Unmoved(Box::new(planned), problem);
            }
            (Outcome::Outage(reason), Some(entry)) => {
                let wait = self.delay.after(&reason, entry.outages);
                entry.outages = entry.outages.saturating_add(1);
                entry.state = State::Returned(Instant::now() + wait);
            }
            (Outcome::Dropped, Some(entry)) => entry.state = State::Returned(Instant::now()),
        }
        self.monitor.set_depth(known.depth());
        known.taken -= 1;
        if known.taken == 0 {
            self.all_settled.notify_one();
        }
    }

    /// The moves that have failed.
    pub(super) fn unmoved(&self) -> Vec<Move> {
        let known = self.known.lock();
        let planned = known.files.values().filter_map(|entry| match &entry.state {
            State::Unmoved(planned, _) => Some(Move::clone(planned)),
            _ => None,
        });
        planned.collect()
    }

    /// Takes the result of [`Move::retry`].
    pub(super) fn note_retried(&self, path: &Path, is_over: io::Result<bool>) {
        let mut known = self.known.lock();
        let Some(Entry { state: State::Unmoved(_, problem), .. }) = known.files.get_mut(path)
        else {
            return;
        };
        match is_over {
            Ok(true) => drop(known.files.remove(path)),
            Ok(false) => {}
            Err(error) => *problem = self.describe_unmoved(path, &error),
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.known.lock().taken == 0
    }

    pub(super) async fn all_settled(&self) {
        self.all_settled.notified().await;
    }

    /// How many files cannot be read or moved, or `None` if there is more to wait for.
    pub(super) fn left_over(&self) -> Option<usize> {
        let known = self.known.lock();
        let is_left = |entry: &Entry| match &entry.state {
            State::Unreadable(error) => !is_exhaustion(error),
            state => matches!(state, State::Unmoved(..)),
        };
        (known.scan_failure.is_none() && known.files.values().all(is_left))
            .then(|| known.files.len() + known.scan_faults.len())
    }

    /// Brings the monitor up to date.
    pub(super) fn report(&self) {
        let known = self.known.lock();
        self.monitor.set_depth(known.depth());

        let unreadable = known.files.iter().filter_map(|(path, entry)| match &entry.state {
            State::Unreadable(error) => Some((path, error)),
            _ => None,
        });
        let mut faults = unreadable.chain(&known.scan_faults);
        if let Some(error) = &known.scan_failure {
            let problem = format_args!("cannot list `{}`: {error}", self.uri);
            self.monitor.failed(Ability::Receive, problem);
        } else if let Some((path, error)) = faults.find(|(_, error)| !is_fault_of_entry(error)) {
            let problem = format_args!("cannot read {}: {error}", describe(&self.uri, path));
            self.monitor.failed(Ability::Receive, problem);
        } else {
            self.monitor.recovered(Ability::Receive);
        }

        let unmoved = known.files.values().find_map(|entry| match &entry.state {
            State::Unmoved(_, problem) => Some(problem),
            _ => None,
        });
        match unmoved {
            Some(problem) => self.monitor.failed(Ability::Acknowledge, problem),
            None => self.monitor.recovered(Ability::Acknowledge),
        }
    }

    pub(super) fn describe_unmoved(&self, path: &Path, error: &io::Error) -> String {
        format!("cannot move or delete {}: {error}", describe(&self.uri, path))
    }
}

impl Known {
    fn depth(&self) -> Option<u64> {
        let depth = self.files.len() + self.hiding_files.len() + self.transfers.stalled();
        self.scan_failure.is_none().then_some(depth as u64)
    }
}
