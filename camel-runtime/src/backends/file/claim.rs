//! One file while its exchange runs. It stays where it is, under a lock that dies with the process.

use std::fs::{self, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::OwnedSemaphorePermit;

use super::name::MAX_PART;
use super::source::Inbox;
use super::{Stamp, blocking, unless_gone};
use crate::backend::cut;
use crate::{Acknowledgement, BodyStream, BoxError, HandBack, Message};

pub(super) struct Claim {
    inbox: Arc<Inbox>,
    /// The file's path within the source's folder.
    path: PathBuf,
    stamp: Stamp,
    /// The exchange has ended but the file could not be moved, so it must not be taken again.
    is_stuck: bool,
    _lock: fs::File,
    _room: OwnedSemaphorePermit,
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
        let full = inbox.scanner.folder.join(&path);
        let Some(lock) = unless_gone(fs::File::open(&full))? else { return Ok(None) };
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        // The previous reader may have moved the file between our opening it and our locking it.
        if Stamp::from(&lock.metadata()?) != stamp || !is_unchanged(&full, stamp)? {
            return Ok(None);
        }
        inbox.note_taken(&path);
        Ok(Some(Self { inbox, path, stamp, is_stuck: false, _lock: lock, _room: room }))
    }

    pub(super) fn message(&self) -> Message {
        let full = self.inbox.scanner.folder.join(&self.path);
        let stamp = self.stamp;
        let open = move || {
            let opening = tokio::fs::File::open(full.clone());
            async move {
                let file = opening.await?;
                if Stamp::from(&file.metadata().await?) != stamp {
                    return Err(io::Error::other("the file has changed since it was taken"));
                }
                Ok(file)
            }
        };
        let names: Vec<_> = self.path.iter().map(|name| name.to_string_lossy()).collect();
        let modified = stamp.modified.and_then(|time| jiff::Timestamp::try_from(time).ok());
        Message::new(BodyStream::reopening(open, self.inbox.max_body))
            .with_header("CamelFileName", names.join("/"))
            .with_header("CamelFileNameOnly", names.last().cloned())
            .with_header("CamelFileLength", stamp.length)
            .with_header("CamelFileLastModified", modified.map(jiff::Timestamp::as_millisecond))
    }

    /// Moves the file under `folder`, or deletes it. One that has changed stays, to be taken anew.
    fn move_or_delete(&mut self, folder: Option<&Path>, reason: Option<String>) -> io::Result<()> {
        let full = self.inbox.scanner.folder.join(&self.path);
        if !is_unchanged(&full, self.stamp)? {
            return Ok(());
        }
        self.is_stuck = true;
        match folder {
            None => fs::remove_file(&full)?,
            Some(folder) => {
                let target = free_name(&folder.join(&self.path))?;
                fs::rename(&full, &target)?;
                if let Some(reason) = reason {
                    // A failure to write the reason is ignored, since the reason is also logged.
                    _ = free_name(&with_suffix(&target, "error"))
                        .and_then(|note| fs::write(note, reason + "\n"));
                }
            }
        }
        self.is_stuck = false;
        let marker = self.inbox.scanner.marker_of(&self.path);
        unless_gone(marker.map_or(Ok(()), fs::remove_file)).map(drop)
    }

    async fn settle(
        mut self: Box<Self>,
        folder: Option<PathBuf>,
        reason: Option<String>,
    ) -> Result<(), BoxError> {
        let name = self.inbox.describe(&self.path);
        let settled = blocking(move || self.move_or_delete(folder.as_deref(), reason)).await;
        Ok(settled.map_err(|error| format!("cannot move or delete {name}: {error}"))?)
    }
}

#[async_trait]
impl Acknowledgement for Claim {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        let folder = self.inbox.done.clone();
        self.settle(folder, None).await
    }

    async fn hand_back(self: Box<Self>, reason: HandBack) -> Result<(), BoxError> {
        if !reason.counts_as_attempt() {
            return Ok(());
        }
        let folder = self.inbox.failed.clone();
        self.settle(Some(folder), Some(reason.error().summary_with_causes())).await
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.inbox.note_settled(&self.path, self.is_stuck.then_some(self.stamp));
    }
}

fn is_unchanged(path: &Path, stamp: Stamp) -> io::Result<bool> {
    Ok(unless_gone(fs::symlink_metadata(path))?.is_some_and(|now| Stamp::from(&now) == stamp))
}

/// Returns `wanted` or, if a file has that name, `wanted` with a unique suffix. It creates the
/// parent folder.
fn free_name(wanted: &Path) -> io::Result<PathBuf> {
    wanted.parent().map_or(Ok(()), fs::create_dir_all)?;
    if unless_gone(fs::symlink_metadata(wanted))?.is_none() {
        return Ok(wanted.to_owned());
    }
    Ok(with_suffix(wanted, &crate::LeaseOwner::unique().to_string()))
}

/// Appends `.suffix`, and shortens the name if it would be too long.
fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let name = path.file_name().unwrap_or_default();
    let room = MAX_PART - 1 - suffix.len();
    if name.len() <= room {
        return path.with_added_extension(suffix);
    }
    path.with_file_name(format!("{}.{suffix}", cut(&name.to_string_lossy(), room)))
}
