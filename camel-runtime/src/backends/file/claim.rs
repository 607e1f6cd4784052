//! One file while its exchange runs. It stays where it is, under a lock that dies with the process.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, io};

use async_trait::async_trait;
use tokio::sync::OwnedSemaphorePermit;

use super::body::{TakenFile, Taker};
use super::moving::Move;
use super::source::Inbox;
use super::tracker::Outcome;
use super::{Stamp, blocking};
use crate::{Acknowledgement, BoxError, HandBack, Message};

pub(super) struct Claim {
    inbox: Arc<Inbox>,
    file: Arc<TakenFile>,
    /// What the tracker is told when this is dropped.
    outcome: Outcome,
    _lock: fs::File,
    _room: OwnedSemaphorePermit,
}

/// Fails unless a few more descriptors can be had. If the locks of waiting files used up the last of
/// them, no exchange could read its file or write a copy, and so none would give its lock back.
fn leave_spare_descriptors(lock: &fs::File) -> io::Result<()> {
    const SPARE: usize = 8;
    (0..SPARE).map(|_| lock.try_clone()).collect::<io::Result<Vec<_>>>().map(drop)
}

impl Claim {
    /// Locks a file. It returns `None` if another reader has the lock, or the file has gone or
    /// changed since the scan.
    pub(super) fn take(
        inbox: Arc<Inbox>,
        path: PathBuf,
        stamp: Stamp,
        room: OwnedSemaphorePermit,
    ) -> io::Result<Option<Self>> {
        let full_path = inbox.scanner.folder.join(&path);
        let Some(lock) = stamp.lock(&full_path)? else { return Ok(None) };
        if !inbox.tracker.is_idle() {
            leave_spare_descriptors(&lock)?;
        }
        let taker = Taker::Source(inbox.tracker.note_taken(&path, stamp));
        let file = TakenFile::new(&inbox.uri, &inbox.scanner.folder, path, stamp, taker);
        Ok(Some(Self { inbox, file, outcome: Outcome::Dropped, _lock: lock, _room: room }))
    }

    pub(super) fn message(&self) -> Message {
        self.file.message(self.inbox.max_body, &self.inbox.labels)
    }

    async fn finish(
        mut self: Box<Self>,
        destination: Option<PathBuf>,
        reason: Option<String>,
    ) -> Result<(), BoxError> {
        let planned =
            Move { path: self.file.path.clone(), stamp: self.file.stamp, destination, reason };
        Ok(blocking(move || Ok(self.run_move(planned))).await??)
    }

    fn run_move(&mut self, planned: Move) -> Result<(), String> {
        let Err(error) = planned.run(&self.inbox.scanner) else {
            self.outcome = Outcome::Moved;
            return Ok(());
        };
        let problem = self.inbox.tracker.describe_unmoved(&planned.path, &error);
        self.outcome = Outcome::Unmoved(planned, problem.clone());
        Err(problem)
    }
}

#[async_trait]
impl Acknowledgement for Claim {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        let folder = self.inbox.done.clone();
        self.finish(folder, None).await
    }

    async fn hand_back(mut self: Box<Self>, reason: HandBack) -> Result<(), BoxError> {
        if !reason.counts_as_attempt() {
            self.outcome = Outcome::Outage(reason);
            return Ok(());
        }
        let folder = self.inbox.failed.clone();
        self.finish(Some(folder), Some(reason.error().summary_with_causes())).await
    }

    fn is_withdrawn(&self) -> bool {
        self.file.is_outdated.load(Relaxed)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let outcome = std::mem::replace(&mut self.outcome, Outcome::Dropped);
        self.inbox.tracker.note_settled(&self.file.path, outcome);
    }
}
