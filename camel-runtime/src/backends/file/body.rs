//! The body of a file's message. A failure to read it says nothing about the message, so it is an
//! outage. Only a file that opens and then keeps failing is taken to be damaged.

use std::io;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::task::{Context, Poll};

use tokio::fs;
use tokio::io::{AsyncRead, ReadBuf};

use super::escape::{escape, escape_path};
use super::{Stamp, is_exhaustion, unless_gone};
use crate::backend::{Labels, quoted};
use crate::{Body, BodyStream, CamelError, Message};

/// After this many failed reads, a file fails its exchange and so is set aside.
const MAX_READ_OUTAGES: u32 = 5;

/// The version of a file that a source has taken.
pub(super) struct TakenFile {
    pub(super) uri: Arc<str>,
    pub(super) full_path: PathBuf,
    /// The file's path within the source's folder.
    pub(super) path: PathBuf,
    pub(super) stamp: Stamp,
    /// Set once a reader has found that this version is no longer there.
    pub(super) is_outdated: AtomicBool,
    /// How often reading this version has failed, over all its exchanges.
    pub(super) read_failures: Arc<AtomicU32>,
}

struct Reader {
    file: fs::File,
    taken: Arc<TakenFile>,
}

impl TakenFile {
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
                Ok(Reader { file, taken })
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

    fn read_failure(&self, error: &io::Error) -> io::Error {
        if is_exhaustion(error) || self.read_failures.fetch_add(1, Relaxed) < MAX_READ_OUTAGES {
            return self.outage(error);
        }
        self.describe(error)
    }
}

impl AsyncRead for Reader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.file).poll_read(context, buffer);
        read.map_err(|error| self.taken.read_failure(&error))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::ErrorClass;

    #[tokio::test]
    async fn a_file_that_opens_and_cannot_be_read_is_an_outage_only_at_first() {
        // A folder can be opened, and not read.
        let folder = tempfile::tempdir().unwrap();
        let damaged = Arc::new(TakenFile {
            uri: "file:in".into(),
            full_path: folder.path().to_owned(),
            path: "a".into(),
            stamp: Stamp::from(&folder.path().metadata().unwrap()),
            is_outdated: false.into(),
            read_failures: Arc::default(),
        });
        for attempt in 1..=6 {
            let error = Body::from(Arc::clone(&damaged).stream(100)).load().await.unwrap_err();
            assert_eq!(error.class() == ErrorClass::Outage, attempt <= 5, "{error}");
        }
    }
}
