use std::fmt;
use std::io::{self, Cursor};
use std::pin::Pin;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::Mutex;

use super::Binary;
use crate::CamelError;
use crate::engine::task::BoxFuture;

type Reader = Pin<Box<dyn AsyncRead + Send>>;
type Opener = Box<dyn Fn() -> BoxFuture<'static, io::Result<Reader>> + Send + Sync>;

/// A body that is read when it is needed. Clones share one handle, and each sees all the bytes.
#[derive(Clone)]
pub struct BodyStream(Arc<Shared>);

struct Shared {
    origin: Origin,
    limit: usize,
    loaded: OnceLock<Binary>,
    /// Set by the object store that made this stream, so that it can recognise its own streams.
    backing: OnceLock<Arc<dyn std::any::Any + Send + Sync>>,
}

enum Origin {
    Once(Mutex<Loading>),
    Reopening(Opener),
}

/// The progress of a load. It lives outside the future, so that cancelling a load loses no bytes.
struct Loading {
    reader: Reader,
    bytes: Vec<u8>,
    failure: Option<CamelError>,
}

impl BodyStream {
    /// A stream that can be read only once, such as a socket. So that it can be replayed, it is
    /// read into memory at its first use; more than `limit` bytes is an error.
    pub fn once(reader: impl AsyncRead + Send + 'static, limit: usize) -> Self {
        Self::new(Origin::Once(Mutex::new(Loading::new(Box::pin(reader)))), limit)
    }

    /// A stream that `open` can start again, such as a file. [`open`](Self::open) reads any
    /// length; [`load`](Self::load) refuses more than `limit` bytes.
    pub fn reopening<F, R>(open: impl Fn() -> F + Send + Sync + 'static, limit: usize) -> Self
    where
        F: Future<Output = io::Result<R>> + Send + 'static,
        R: AsyncRead + Send + 'static,
    {
        let opener: Opener = Box::new(move || {
            let opening = open();
            Box::pin(async { Ok(Box::pin(opening.await?) as Reader) })
        });
        Self::new(Origin::Reopening(opener), limit)
    }

    fn new(origin: Origin, limit: usize) -> Self {
        Self(Arc::new(Shared { origin, limit, loaded: OnceLock::new(), backing: OnceLock::new() }))
    }

    /// Where a back end notes what the stream reads from, to recognise it later.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    #[allow(dead_code, reason = "it is for back ends")]
    pub(crate) fn backing(&self) -> &OnceLock<Arc<dyn std::any::Any + Send + Sync>> {
        &self.0.backing
    }

    /// A reader from the first byte.
    ///
    /// # Errors
    /// If the stream cannot be opened, or is one-shot and cannot be loaded.
    pub async fn open(&self) -> Result<impl AsyncRead + Send + Unpin + use<>, CamelError> {
        match (&self.0.origin, self.loaded()) {
            (Origin::Reopening(open), None) => open().await.map_err(CamelError::from_stream),
            _ => Ok(Box::pin(Cursor::new(self.load().await?)) as Reader),
        }
    }

    /// Reads the whole stream into memory, once. After that, `Body::to_text` and the like work.
    ///
    /// # Errors
    /// If reading fails, or [`CamelError::LimitExceeded`] if the stream is over its limit.
    pub async fn load(&self) -> Result<Bytes, CamelError> {
        if let Some(loaded) = self.loaded() {
            return Ok(loaded.to_bytes());
        }
        match &self.0.origin {
            Origin::Once(loading) => self.finish(&mut *loading.lock().await).await,
            Origin::Reopening(open) => {
                self.finish(&mut Loading::new(open().await.map_err(CamelError::from_stream)?)).await
            }
        }
    }

    async fn finish(&self, loading: &mut Loading) -> Result<Bytes, CamelError> {
        if self.loaded().is_none() {
            loading.read_to_end(self.0.limit).await?;
        }
        Ok(self.0.loaded.get_or_init(|| std::mem::take(&mut loading.bytes).into()).to_bytes())
    }

    pub(super) fn loaded(&self) -> Option<&Binary> {
        self.0.loaded.get()
    }
}

impl Loading {
    fn new(reader: Reader) -> Self {
        Self { reader, bytes: Vec::new(), failure: None }
    }

    /// A failure is returned to every later call too. Otherwise a second call could reach the end
    /// of a broken reader, and take the truncated body for the whole.
    async fn read_to_end(&mut self, limit: usize) -> Result<(), CamelError> {
        const CHUNK: usize = 16 * 1024;
        loop {
            if let Some(failure) = &self.failure {
                return Err(failure.clone());
            }
            self.bytes.reserve(CHUNK);
            let failure = match self.reader.read_buf(&mut self.bytes).await {
                Ok(0) => return Ok(()),
                Ok(_) if self.bytes.len() <= limit => continue,
                Ok(_) => CamelError::LimitExceeded(format!(
                    "the body is a stream of more than {limit} bytes, which is its limit for reading into memory"
                ).into()),
                Err(error) => CamelError::from_stream(error),
            };
            self.bytes = Vec::new();
            self.failure = Some(failure);
        }
    }
}

/// Equal if they share a handle.
impl PartialEq for BodyStream {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for BodyStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BodyStream")
            .field("loaded", &self.loaded().is_some())
            .finish_non_exhaustive()
    }
}
