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

/// Makes `folder` and what is missing above it, and syncs each new name. It never makes `base`,
/// which is `folder` or one of its ancestors.
///
/// # Errors
/// If a folder cannot be made, as when `base` is missing.
pub fn make_folders_below(base: &Path, folder: &Path) -> io::Result<()> {
    let missing = folder.ancestors().take_while(|path| *path != base && !path.is_dir());
    for path in missing.collect::<Vec<_>>().into_iter().rev() {
        match fs::create_dir(path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && path.is_dir() => {}
            made => made?,
        }
        sync_folder(path)?;
    }
    Ok(())
}

/// Runs `rename`, which gives a file the name `path`, and then syncs the folder of `path`.
///
/// # Errors
/// The outer error means that the file did not get its name, and the inner one that the name may
/// not survive a crash. The folder is opened first, so a lack of descriptors is an outer error.
pub fn rename_and_sync(
    path: &Path,
    rename: impl FnOnce() -> io::Result<()>,
) -> io::Result<io::Result<()>> {
    let folder = path.parent().filter(|_| cfg!(unix)).map(fs::File::open).transpose()?;
    rename()?;
    Ok(folder.map_or(Ok(()), |folder| folder.sync_all()))
}

/// The numbers by which the system knows a file. Both are zero on a system that has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId {
    /// The file system. A mount point has another once its volume is unmounted.
    pub device: u64,
    /// The file within it.
    pub inode: u64,
}

impl From<&fs::Metadata> for FileId {
    #[cfg(unix)]
    fn from(metadata: &fs::Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self { device: metadata.dev(), inode: metadata.ino() }
    }

    #[cfg(not(unix))]
    fn from(_: &fs::Metadata) -> Self {
        Self { device: 0, inode: 0 }
    }
}
