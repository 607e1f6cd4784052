//! Disk operations that the file endpoints and the embedded store share.

use std::path::Path;
use std::{fs, io};

/// Syncs the folder that holds `path`, so that the file's name survives a crash.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => fs::File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}
