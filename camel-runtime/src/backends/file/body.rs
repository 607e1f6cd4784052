//! The body of a file's message. A failure to read it says nothing about the message, so each is an
//! outage.

use std::io;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};

use tokio::fs;
use tokio::io::{AsyncRead, ReadBuf};

use super::escape::escape_path;
use super::{Stamp, unless_gone};
use crate::backend::quoted;
use crate::{BodyStream, CamelError};

/// The version of a file that a source has taken.
pub(super) struct TakenFile {
    pub(super) uri: Arc<str>,
    pub(super) full_path: PathBuf,
    /// The file's path within the source's folder.
    pub(super) path: PathBuf,
    pub(super) stamp: Stamp,
    /// Set once a reader has found that this version is no longer there.
    pub(super) is_outdated: AtomicBool,
}

struct Reader {
    file: fs::File,
    taken: Arc<TakenFile>,
}

impl TakenFile {
    pub(super) fn stream(self: Arc<Self>, max_body: usize) -> BodyStream {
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

    fn outage(&self, error: &io::Error) -> io::Error {
        let name = quoted(&escape_path(&self.path));
        let cause = io::Error::new(error.kind(), format!("cannot read {name}: {error}"));
        io::Error::new(error.kind(), CamelError::unavailable(&self.uri, cause))
    }
}

impl AsyncRead for Reader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.file).poll_read(context, buffer);
        read.map_err(|error| self.taken.outage(&error))
    }
}
