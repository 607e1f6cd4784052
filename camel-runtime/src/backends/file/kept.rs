//! `keep=true`: a folder whose files stay where they are. Nothing here writes to it or locks in it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;
use std::{fs, io};

use parking_lot::Mutex;

use super::body::{TakenFile, Taker};
use super::entry::{describe, log_unreadable};
use super::escape::escape_path;
use super::scan::{Scan, Scanner};
use super::unfinished::{Transfers, log_stalled};
use super::{File, Stamp, blocking, is_exhaustion, is_fault_of_entry, unless_gone};
use crate::backend::polling::{Listed, Listing, Opening, Polled, Poller};
use crate::backend::{Labels, SourceMonitor};
use crate::{BoxError, Setup};

pub(super) struct KeptFolder {
    uri: Arc<str>,
    scanner: Arc<Scanner>,
    max_body: usize,
    labels: Labels,
    monitor: SourceMonitor,
    transfers: Mutex<Transfers>,
    /// The entries that the last scan could not read. Each has been logged.
    faults: Mutex<HashSet<PathBuf>>,
}

pub(super) struct KeptFile {
    path: PathBuf,
    stamp: Stamp,
    read_failures: OnceLock<Arc<AtomicU32>>,
}

impl File {
    pub(super) fn resolve_kept(&self, setup: &mut Setup) -> Result<Poller<KeptFolder>, BoxError> {
        if self.delete.resolve(setup)? || self.move_to.is_some() || self.move_failed.is_some() {
            return Err(
                "`keep=true` leaves every file where it is, so it takes no `delete`, `move_to` or `move_failed`".into(),
            );
        }
        let given = self.folder.resolve_address("file", setup)?;
        let kept = KeptFolder {
            uri: self.address().into(),
            scanner: Arc::new(self.resolve_scanner(Self::find_folder, setup)?),
            max_body: self.max_body.resolve_size(setup)?,
            labels: self.resolve_labels(setup)?,
            monitor: setup.monitor(),
            transfers: Mutex::default(),
            faults: Mutex::default(),
        };
        let address = format!("file:{}", given.components().collect::<PathBuf>().display());
        let stable_for = self.stable_for.resolve_duration(setup)?;
        self.polling.poller(kept, &address, stable_for, setup)
    }
}

/// The size, and the time in nanoseconds since 1970. This text is a stored format. It leaves out the
/// inode, which differs between machines and after a restore.
fn version_of(stamp: Stamp) -> String {
    match stamp.modified.map(|time| time.duration_since(SystemTime::UNIX_EPOCH)) {
        Some(Ok(since)) => format!("{} {}", stamp.length, since.as_nanos()),
        Some(Err(before)) => format!("{} -{}", stamp.length, before.duration().as_nanos()),
        None => stamp.length.to_string(),
    }
}

impl KeptFolder {
    /// Logs the faults that are new, and returns how many may hide files.
    fn note_faults(&self, faults: Vec<(PathBuf, io::Error)>) -> usize {
        let mut logged = self.faults.lock();
        for (path, error) in faults.iter().filter(|(path, _)| !logged.contains(path)) {
            log_unreadable(&self.uri, path, error);
        }
        *logged = faults.into_iter().map(|(path, _)| path).collect();
        logged.iter().filter(|path| !path.ends_with("lost+found")).count()
    }
}

impl Polled for KeptFolder {
    type Item = KeptFile;
    type Opened = ();

    async fn list(&self) -> Result<Listing<KeptFile>, BoxError> {
        let scanner = Arc::clone(&self.scanner);
        let Scan { files, unfinished, faults } = blocking(move || scanner.scan())
            .await
            .map_err(|error| format!("cannot list `{}`: {error}", self.uri))?;
        let mut transfers = self.transfers.lock();
        for path in transfers.note_scan(unfinished, &self.monitor) {
            log_stalled(&describe(&self.uri, &path));
        }
        let listed = |(path, stamp): (PathBuf, Stamp)| Listed {
            name: escape_path(&path),
            version: version_of(stamp),
            item: KeptFile { path, stamp, read_failures: OnceLock::new() },
        };
        Ok(Listing {
            items: files.into_iter().map(listed).collect(),
            unreadable: self.note_faults(faults),
            stalled: transfers.stalled(),
        })
    }

    async fn open(&self, file: &KeptFile) -> Result<Opening<()>, BoxError> {
        let path = self.scanner.folder.join(&file.path);
        let found = blocking(move || {
            let found = fs::symlink_metadata(&path)?;
            found.is_file().then(|| fs::File::open(&path).map(|_| Stamp::from(&found))).transpose()
        });
        let stamp = match unless_gone(found.await).map(Option::flatten) {
            Ok(Some(stamp)) if version_of(stamp) == version_of(file.stamp) => stamp,
            Ok(_) => return Ok(Opening::Missing),
            Err(error) => {
                let problem = format!("cannot read {}: {error}", describe(&self.uri, &file.path));
                return match &error {
                    error if is_exhaustion(error) => Err(problem.into()),
                    error if is_fault_of_entry(error) => Ok(Opening::Unreadable(problem)),
                    _ => Ok(Opening::Forbidden(problem)),
                };
            }
        };
        let failures = Arc::clone(file.read_failures.get_or_init(Arc::default));
        let source = Taker::Source(failures);
        let taken =
            TakenFile::new(&self.uri, &self.scanner.folder, file.path.clone(), stamp, source);
        Ok(Opening::Message(taken.message(self.max_body, &self.labels), ()))
    }

    async fn remove(&self, (): &()) -> Result<(), BoxError> {
        Ok(())
    }
}
