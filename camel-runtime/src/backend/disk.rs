//! What files and the embedded store both ask of the disk.

use std::path::Path;
use std::{fs, io};

/// Makes the name of `path` last.
pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => fs::File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}
