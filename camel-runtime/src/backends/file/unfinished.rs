//! Files whose names say that another program is still at work on them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::Instant;

use super::Stamp;
use crate::LogLevel;
use crate::backend::{Age, SourceMonitor, log};

/// What programs add to the name of a file until it is whole. Others, such as rsync, start
/// the name with a dot instead, and no such name is ever taken.
const SUFFIXES: [&str; 11] = [
    ".filepart",   // WinSCP
    ".part",       // Firefox, and KDE's transfers
    ".partial",    // rclone
    ".crdownload", // Chrome and Edge
    ".crswap",     // Chrome, when a page saves a file
    ".opdownload", // Opera
    ".download",   // Safari
    "._copying_",  // Hadoop
    ".incomplete",
    ".tmp",
    ".temp",
];
/// Microsoft Office puts this before the name of an open document, for a file that says who has it.
const LOCK_PREFIX: &str = "~$";
/// A transfer that has not changed for this long is reported.
const STALLED_AFTER: Duration = Duration::from_mins(1);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Temporary {
    Transfer,
    Lock,
}

impl Temporary {
    /// What the name of `path` says that it is, and the path with other letters in place of the part
    /// that says so. A glob that matches both paths does not ask for that part.
    pub(super) fn of(path: &Path) -> Option<(Self, PathBuf)> {
        let name = path.file_name()?.to_string_lossy();
        if let Some(rest) = name.strip_prefix(LOCK_PREFIX) {
            return Some((Self::Lock, path.with_file_name(format!("qq{rest}"))));
        }
        let (stem, suffix) = name.split_at(name.rfind('.')?);
        SUFFIXES.iter().any(|known| known.eq_ignore_ascii_case(suffix)).then(|| {
            let other = "q".repeat(suffix.len() - 1);
            (Self::Transfer, path.with_file_name(format!("{stem}.{other}")))
        })
    }
}

/// The unfinished transfers in a folder. One that never finishes may be a message that somebody
/// believes was delivered, so it must come to light.
#[derive(Default)]
pub(super) struct Transfers(HashMap<PathBuf, Transfer>);

struct Transfer {
    stamp: Stamp,
    seen: Instant,
    /// It is set once the transfer has stalled, and puts it in the backlog's age.
    stalled: Option<Age>,
}

impl Transfers {
    /// Takes the transfers that a scan found, and returns those that have stalled since the last.
    pub(super) fn note_scan(
        &mut self,
        found: Vec<(PathBuf, Stamp)>,
        monitor: &SourceMonitor,
    ) -> Vec<PathBuf> {
        let mut before = std::mem::take(&mut self.0);
        let mut stalled = Vec::new();
        for (path, stamp) in found {
            let known = before.remove(&path).filter(|known| known.stamp == stamp);
            let mut transfer =
                known.unwrap_or_else(|| Transfer { stamp, seen: Instant::now(), stalled: None });
            // The file's own time lets a job that runs for a moment report it too.
            let age = stamp.modified.and_then(|time| time.elapsed().ok()).unwrap_or_default();
            if transfer.stalled.is_none() && age.max(transfer.seen.elapsed()) >= STALLED_AFTER {
                transfer.stalled = Some(monitor.unsettled_since(transfer.seen));
                stalled.push(path.clone());
            }
            self.0.insert(path, transfer);
        }
        stalled
    }

    pub(super) fn stalled(&self) -> usize {
        self.0.values().filter(|transfer| transfer.stalled.is_some()).count()
    }
}

/// `name` says which file has stalled, and in which source.
pub(super) fn log_stalled(name: &str) {
    let text = format_args!(
        "{name} has the name of an unfinished transfer, and has stopped changing. It is left \
         alone: if it is whole, rename it, or name its ending in `include`"
    );
    log(LogLevel::Warn, None, text);
}
