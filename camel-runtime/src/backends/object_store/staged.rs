//! An object of a local folder while it is being written, as `NAME#1` or the like. A listing omits
//! such names.

use std::fs;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use object_store::PutPayload;
use parking_lot::Mutex;

use crate::backend::disk::{make_folders_below, rename_and_sync};

#[derive(Debug)]
pub(super) struct Staged {
    file: Mutex<fs::File>,
    temp_path: PathBuf,
    path: PathBuf,
}

impl Staged {
    /// It makes the folders between `root` and `path`, and never `root`.
    pub(super) fn create(root: &Path, path: &Path) -> io::Result<Self> {
        let mut temp_path = path.as_os_str().to_owned();
        temp_path.push(format!("#{}", fastrand::u64(..)));
        make_folders_below(root, path.parent().unwrap_or(root))?;
        let file = Mutex::new(fs::File::create_new(&temp_path)?);
        Ok(Self { file, temp_path: temp_path.into(), path: path.to_owned() })
    }

    pub(super) fn write(&self, offset: u64, payload: &PutPayload) -> io::Result<()> {
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(offset))?;
        payload.iter().try_for_each(|bytes| file.write_all(bytes))
    }

    /// Gives the object its name. The errors are those of [`rename_and_sync`].
    pub(super) fn publish(&self, replaces: bool) -> io::Result<io::Result<()>> {
        self.file.lock().sync_all()?;
        rename_and_sync(&self.path, || {
            if replaces {
                fs::rename(&self.temp_path, &self.path)
            } else {
                fs::hard_link(&self.temp_path, &self.path)
            }
        })
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        // If this fails, a sweep deletes the file once it has expired.
        _ = fs::remove_file(&self.temp_path);
    }
}
