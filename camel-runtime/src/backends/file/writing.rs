//! Files that appear under their names only once they are whole and on the disk.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tempfile::NamedTempFile;

use super::IfExists;
use super::volume::Volume;
use crate::backend::disk::{make_folders_below, rename_and_sync};

const PREFIX: &str = ".camel-";
const SUFFIX: &str = ".tmp";

pub(super) enum Content {
    Bytes(Bytes),
    /// A stream, already copied to the disk.
    TempFile(NamedTempFile),
}

/// A sink's folder, and the file system that it was on at the start.
pub(super) struct Folder {
    path: PathBuf,
    volume: Volume,
}

impl Folder {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { volume: Volume::of(&path), path }
    }

    /// Makes the folder again if it has been deleted. No error has a kind that would blame the
    /// message's name.
    pub(super) fn ensure(&self) -> io::Result<&Path> {
        self.volume.check_mounted()?;
        let base = self.path.ancestors().find(|path| path.is_dir()).unwrap_or(&self.path);
        make_folders_below(base, &self.path)
            .map_err(|error| io::Error::other(format!("cannot make its folder: {error}")))?;
        Ok(&self.path)
    }
}

/// Creates a hidden temporary file. It is locked while its writer lives, and deleted when dropped.
pub(super) fn temp_file_in(folder: &Path) -> io::Result<NamedTempFile> {
    let create = |path: &Path| fs::File::create_new(path);
    let temp_file = tempfile::Builder::new()
        .prefix(PREFIX)
        .suffix(SUFFIX)
        .rand_bytes(12)
        .make_in(folder, create)?;
    temp_file.as_file().try_lock()?;
    Ok(temp_file)
}

/// Deletes the temporary files of writers that have died.
pub(super) fn sweep(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        if name.to_str().is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX))
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && fs::File::open(entry.path()).is_ok_and(|temp_file| temp_file.try_lock().is_ok())
        {
            _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

pub(super) fn publish(
    content: Content,
    folder: &Path,
    target: &Path,
    if_exists: IfExists,
) -> io::Result<()> {
    let temp_file = match content {
        Content::TempFile(temp_file) => temp_file,
        Content::Bytes(bytes) => {
            let temp_file = temp_file_in(folder)?;
            temp_file.as_file().write_all(&bytes)?;
            temp_file
        }
    };
    temp_file.as_file().sync_all()?;
    rename_and_sync(target, || {
        let renamed = if if_exists == IfExists::Overwrite {
            temp_file.persist(target)
        } else {
            temp_file.persist_noclobber(target)
        };
        match renamed.map_err(|failure| failure.error) {
            Err(error)
                if if_exists == IfExists::Ignore
                    && error.kind() == io::ErrorKind::AlreadyExists =>
            {
                Ok(())
            }
            renamed => renamed.map(drop),
        }
    })?
}
