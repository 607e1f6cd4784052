//! Moving or deleting a file whose exchange has ended.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::escape::shorten;
use super::name::MAX_PART;
use super::scan::Scanner;
use super::{Stamp, unless_gone};

#[derive(Clone)]
pub(super) struct Move {
    /// The file's path within the source's folder.
    pub(super) path: PathBuf,
    pub(super) stamp: Stamp,
    /// The folder that the file goes under, or `None` if it is deleted.
    pub(super) destination: Option<PathBuf>,
    /// Why its exchange failed, if it did.
    pub(super) reason: Option<String>,
}

impl Move {
    /// The caller holds the file's lock. A file that has changed stays, to be taken anew.
    pub(super) fn run(&self, scanner: &Scanner) -> io::Result<()> {
        if !self.is_needed(scanner)? {
            return Ok(());
        }
        let full = scanner.folder.join(&self.path);
        match &self.destination {
            None => fs::remove_file(&full)?,
            Some(folder) => {
                let target = free_name(&folder.join(&self.path))?;
                fs::rename(&full, &target)?;
                if let Some(reason) = &self.reason {
                    // A failure to write the reason is ignored, since the reason is also logged.
                    _ = free_name(&with_suffix(&target, "error"))
                        .and_then(|note| fs::write(note, format!("{reason}\n")));
                }
            }
        }
        unless_gone(scanner.marker_of(&self.path).map_or(Ok(()), fs::remove_file)).map(drop)
    }

    /// Tries again after a failure. It returns false if another reader has the file's lock.
    pub(super) fn retry(&self, scanner: &Scanner) -> io::Result<bool> {
        match self.stamp.lock(&scanner.folder.join(&self.path))? {
            Some(_lock) => self.run(scanner).map(|()| true),
            None => Ok(!self.is_needed(scanner)?),
        }
    }

    fn is_needed(&self, scanner: &Scanner) -> io::Result<bool> {
        if self.stamp.is_at(&scanner.folder.join(&self.path))? {
            return Ok(true);
        }
        // If the whole folder is away, the file will come back with it.
        fs::metadata(&scanner.folder).map(|_| false)
    }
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
    let name = shorten(path.file_name().unwrap_or_default(), MAX_PART - 1 - suffix.len());
    path.with_file_name(name).with_added_extension(suffix)
}
