//! Telling the versions of a file apart.

use std::fs::{self, Metadata, TryLockError};
use std::io;
use std::path::Path;
use std::time::SystemTime;

use super::unless_gone;
use crate::backend::disk::FileId;

/// Identifies one version of a file: it changes if the file is replaced or written to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    pub(super) identity: u64,
    pub(super) length: u64,
    pub(super) modified: Option<SystemTime>,
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        let identity = FileId::from(metadata).inode;
        Self { identity, length: metadata.len(), modified: metadata.modified().ok() }
    }
}

impl Stamp {
    pub(super) fn is_at(self, path: &Path) -> io::Result<bool> {
        Ok(unless_gone(fs::symlink_metadata(path))?.is_some_and(|now| Self::from(&now) == self))
    }

    /// Locks this version of a file. It returns `None` if another reader has the lock, or the file
    /// has gone or changed.
    pub(super) fn lock(self, path: &Path) -> io::Result<Option<fs::File>> {
        let Some(file) = unless_gone(fs::File::open(path))? else { return Ok(None) };
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        // The previous reader may have moved the file between our opening it and our locking it.
        Ok((Self::from(&file.metadata()?) == self && self.is_at(path)?).then_some(file))
    }
}
