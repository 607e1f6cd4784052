//! The folder of a `poll_enrich`, which decides whether a file that cannot be read is an outage.

use std::path::PathBuf;
use std::{fs, io};

use super::is_exhaustion;
use super::volume::Volume;

pub(super) struct ReadFolder {
    pub(super) path: PathBuf,
    volume: Volume,
    /// Whether every message reads the same file.
    is_name_fixed: bool,
}

impl ReadFolder {
    /// `path` must be canonical.
    pub(super) fn new(path: PathBuf, is_name_fixed: bool) -> Self {
        Self { volume: Volume::of(&path), path, is_name_fixed }
    }

    /// Fails if the folder is away. It blocks.
    pub(super) fn check(&self) -> io::Result<()> {
        self.volume.check_mounted()?;
        // The kind is changed, so that no handler takes this for a file that is missing.
        let away = |error| io::Error::other(format!("its folder is away: {error}"));
        fs::metadata(self.path.join(".")).map(drop).map_err(away)
    }

    /// Whether the next message would meet this error of a file too, though the folder is there. If
    /// not it counts as an attempt, or else one message could hold its route up for ever.
    pub(super) fn fails_every_message(&self, error: &io::Error) -> bool {
        self.is_name_fixed || is_exhaustion(error)
    }
}
