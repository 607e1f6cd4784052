//! The body of a file's message. A failure to read it says nothing about the message, so it is an
//! outage. Only a file that opens and then keeps failing is taken to be damaged.

use std::io;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use tokio::fs;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::task::{JoinHandle, spawn_blocking};

use super::escape::{escape, escape_path};
use super::read_folder::ReadFolder;
use super::{Stamp, is_exhaustion, unless_gone};
use crate::backend::{Labels, quoted};
use crate::{Body, BodyStream, CamelError, Message};

/// After this many failed reads, a file fails its exchange and so is set aside.
const MAX_READ_OUTAGES: u32 = 5;

/// The version of a file that a source or a `poll_enrich` has taken.
pub(super) struct TakenFile {
    pub(super) uri: Arc<str>,
    pub(super) full_path: PathBuf,
    /// The file's path within the source's folder.
    pub(super) path: PathBuf,
    pub(super) stamp: Stamp,
    /// Set once a reader has found that this version is no longer there.
    pub(super) is_outdated: AtomicBool,
    taker: Taker,
}

/// What has taken a file, with what it needs to tell a damaged file from an outage.
pub(super) enum Taker {
    /// It has how often reading this version has failed, over all its exchanges.
    Source(Arc<AtomicU32>),
    /// It remembers nothing of a file between attempts, so it looks at the folder instead.
    PollEnrich(Arc<ReadFolder>),
}

struct Reader {
    file: fs::File,
    taken: Arc<TakenFile>,
    /// After a read has failed, the task that finds out whether that is an outage.
    failure: Option<JoinHandle<io::Error>>,
}

impl TakenFile {
    pub(super) fn new(
        uri: &Arc<str>,
        folder: &Path,
        path: PathBuf,
        stamp: Stamp,
        taker: Taker,
    ) -> Arc<Self> {
        let uri = Arc::clone(uri);
        let full_path = folder.join(&path);
        Arc::new(Self { uri, full_path, path, stamp, is_outdated: false.into(), taker })
    }

    pub(super) fn message(self: &Arc<Self>, max_body: usize, labels: &Labels) -> Message {
        let Self { path, stamp, .. } = &**self;
        let modified = stamp.modified.and_then(|time| jiff::Timestamp::try_from(time).ok());
        let body = Body::from(Arc::clone(self).stream(max_body));
        Message::new(body.labelled(Some(labels.of(path))))
            .with_header("CamelFileName", escape_path(path))
            .with_header("CamelFileNameOnly", path.file_name().map(escape))
            .with_header("CamelFileLength", stamp.length)
            .with_header("CamelFileLastModified", modified.map(jiff::Timestamp::as_millisecond))
    }

    fn stream(self: Arc<Self>, max_body: usize) -> BodyStream {
        let open = move || {
            let taken = Arc::clone(&self);
            async move {
                let file = taken.open().await.map_err(|error| taken.outage(&error))?;
                Ok(Reader { file, taken, failure: None })
            }
        };
        BodyStream::reopening(open, max_body)
    }

    async fn open(&self) -> io::Result<fs::File> {
        let problem = match unless_gone(fs::File::open(&self.full_path).await)? {
            Some(file) if Stamp::from(&file.metadata().await?) == self.stamp => return Ok(file),
            Some(_) => io::Error::other("the file has changed since it was taken"),
            None => io::Error::new(io::ErrorKind::NotFound, "the file or its folder has gone"),
        };
        self.is_outdated.store(true, Relaxed);
        Err(problem)
    }

    fn describe(&self, error: &io::Error) -> io::Error {
        let name = quoted(&escape_path(&self.path));
        io::Error::new(error.kind(), format!("cannot read {name}: {error}"))
    }

    fn outage(&self, error: &io::Error) -> io::Error {
        io::Error::new(error.kind(), CamelError::unavailable(&self.uri, self.describe(error)))
    }

    /// It blocks.
    fn read_failure(&self, error: &io::Error) -> io::Error {
        let is_outage = match &self.taker {
            Taker::Source(failures) => {
                is_exhaustion(error) || failures.fetch_add(1, Relaxed) < MAX_READ_OUTAGES
            }
            Taker::PollEnrich(folder) => {
                folder.fails_every_message(error) || folder.check().is_err()
            }
        };
        if is_outage { self.outage(error) } else { self.describe(error) }
    }
}

impl AsyncRead for Reader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            if let Some(failure) = &mut self.failure {
                let error = ready!(Pin::new(failure).poll(context)).unwrap_or_else(io::Error::from);
                self.failure = None;
                return Poll::Ready(Err(error));
            }
            let Err(error) = ready!(Pin::new(&mut self.file).poll_read(context, buffer)) else {
                return Poll::Ready(Ok(()));
            };
            let taken = Arc::clone(&self.taken);
            self.failure = Some(spawn_blocking(move || taken.read_failure(&error)));
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::ErrorClass;

    /// The class of the error of reading a folder, which can be opened and not read.
    async fn class_of_damage(taker: Taker) -> ErrorClass {
        let folder = tempfile::tempdir().unwrap();
        let stamp = Stamp::from(&folder.path().metadata().unwrap());
        let damaged = TakenFile::new(&"file:in".into(), folder.path(), ".".into(), stamp, taker);
        Body::from(damaged.stream(100)).load().await.unwrap_err().class()
    }

    #[tokio::test]
    async fn a_file_that_opens_and_cannot_be_read_is_an_outage_only_at_first() {
        let failures = Arc::default();
        for attempt in 1..=6 {
            let class = class_of_damage(Taker::Source(Arc::clone(&failures))).await;
            assert_eq!(class == ErrorClass::Outage, attempt <= 5, "{attempt}");
        }
    }

    #[tokio::test]
    async fn a_damaged_file_that_a_message_chose_counts_an_attempt_while_its_folder_is_there() {
        let top = tempfile::tempdir().unwrap();
        for (folder, is_name_fixed, class) in [
            (".", false, ErrorClass::FailedAttempt),
            (".", true, ErrorClass::Outage),
            ("gone", false, ErrorClass::Outage),
        ] {
            let folder = ReadFolder::new(top.path().join(folder), is_name_fixed);
            assert_eq!(class_of_damage(Taker::PollEnrich(Arc::new(folder))).await, class);
        }
    }
}
