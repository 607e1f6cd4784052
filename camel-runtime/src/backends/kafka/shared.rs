//! What a source's threads and its route share.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::Thread;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::events::Client;
use super::exactly_once::{self, Backlog};
use super::settings::Settings;
use super::topics::Topics;
use crate::backend::broker::{OffsetTracker, RecordId, ResolvedOptions};
use crate::backend::{IncidentLog, SourceMonitor};

#[derive(Clone)]
pub(super) struct Config {
    pub(super) settings: Settings,
    pub(super) topics: Topics,
    pub(super) options: ResolvedOptions,
    pub(super) has_threads: bool,
    pub(super) has_ordered_window: bool,
    pub(super) starts_at_latest: bool,
    pub(super) exactly_once: Option<exactly_once::Config>,
    pub(super) incidents: Arc<IncidentLog>,
    pub(super) monitor: SourceMonitor,
    /// The member's client, while it is in its group.
    pub(super) client: Arc<Mutex<Weak<Client>>>,
    /// The partitions of remade topics whose offsets could not be set to zero. This outlives the
    /// client, since its successor must not start at those offsets.
    pub(super) unrewound: Arc<Mutex<BTreeSet<(String, i32)>>>,
}

pub(super) struct Shared {
    pub(super) config: Config,
    tracker: Mutex<OffsetTracker>,
    /// Only with `exactly_once`.
    pub(super) backlog: Option<Backlog>,
    /// Wakes the task that feeds the route.
    pub(super) has_work: Notify,
    pub(super) is_revoking: Notify,
    /// The member's thread, which parks while it has no records or no room for them.
    pub(super) member: OnceLock<Thread>,
    is_leaving: AtomicBool,
}

impl Shared {
    pub(super) fn new(config: Config) -> Self {
        Self {
            tracker: Mutex::new(
                OffsetTracker::new(config.options).overlapping(config.has_ordered_window),
            ),
            backlog: config.exactly_once.as_ref().map(Backlog::new),
            config,
            has_work: Notify::new(),
            is_revoking: Notify::new(),
            member: OnceLock::new(),
            is_leaving: false.into(),
        }
    }

    pub(super) fn with_tracker<T>(&self, change: impl FnOnce(&mut OffsetTracker) -> T) -> T {
        let mut tracker = self.tracker.lock();
        let before = tracker.work();
        let result = change(&mut tracker);
        let has_new_work = tracker.work() > before;
        let has_new_room = tracker.take_new_room();
        drop(tracker);
        if has_new_work {
            self.has_work.notify_one();
        }
        if has_new_room {
            self.wake_member();
        }
        result
    }

    /// Ends once the record's partition is going to another member.
    pub(super) async fn until_revoked(&self, id: RecordId) {
        while self.with_tracker(|tracker| tracker.may_start(id)) {
            self.is_revoking.notified().await;
        }
    }

    pub(super) fn leave(&self) {
        self.is_leaving.store(true, SeqCst);
        self.wake_member();
    }

    pub(super) fn is_leaving(&self) -> bool {
        self.is_leaving.load(SeqCst)
    }

    pub(super) fn wake_member(&self) {
        self.member.get().inspect(|member| member.unpark());
    }
}
