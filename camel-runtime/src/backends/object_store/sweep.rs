//! Deleting expired objects. An object's name holds its expiry.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;

use super::bodies::Bodies;
use super::entry::Name;
use super::key_entries::TAKEN;
use super::{outage, unless_gone};
use crate::CamelError;
use crate::backend::durable::now_millis;

const BATCH: usize = 1000;

pub(super) struct Sweep {
    pub(super) bodies: Arc<Bodies>,
    pub(super) root: Path,
    /// Where `root` is, if the store is a folder.
    pub(super) on_disk: Option<PathBuf>,
    /// How many milliseconds an object is kept past its expiry, for a reader that is still
    /// streaming it.
    pub(super) grace: u64,
}

impl Sweep {
    /// Deletes everything that has expired. It returns false, since no batch remains.
    pub(super) async fn run(self: Arc<Self>) -> Result<bool, CamelError> {
        if let Some(folder) = self.on_disk.clone() {
            let sweep = Arc::clone(&self);
            _ = tokio::task::spawn_blocking(move || sweep.delete_temp_files(&folder)).await;
        }
        let Bodies { store, name, .. } = &*self.bodies;
        let expired =
            store.list(Some(&self.root)).map_ok(|object| object.location).try_filter(|path| {
                std::future::ready(path.filename().is_some_and(|name| self.has_expired(name)))
            });
        let swept =
            expired.try_chunks(BATCH).map_err(|failure| failure.1).try_for_each(async |paths| {
                let mut deleted = store.delete_stream(stream::iter(paths).map(Ok).boxed());
                while let Some(result) = deleted.next().await {
                    unless_gone(result)?;
                }
                Ok(())
            });
        swept.await.map(|()| false).map_err(|error| outage(name, error))
    }

    fn has_expired(&self, name: &str) -> bool {
        Name::parse(name.trim_end_matches(TAKEN))
            .is_some_and(|name| name.expiry.saturating_add(self.grace) <= now_millis())
    }

    /// Deletes expired temporary files. A local store writes `NAME#1` and then renames it, and its
    /// listing omits any that a crash has left. A file that cannot be deleted is tried again at the
    /// next sweep.
    fn delete_temp_files(&self, folder: &std::path::Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let object = name.to_str().and_then(|name| name.split_once('#'));
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.delete_temp_files(&entry.path());
            } else if object.is_some_and(|(object, _)| self.has_expired(object)) {
                _ = fs::remove_file(entry.path());
            }
        }
    }
}
