//! Large bodies. Each is an object of its own, which is not deleted while a message in this process
//! can still read it.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::io::AsyncRead;
use tokio_util::io::StreamReader;

use super::entry::LargeBody;
use super::is_missing_object;
use super::upload::PART;
use crate::backend::spawn_cleanup;
use crate::{BodyStream, CamelError};

pub(super) struct Bodies {
    pub(super) store: Arc<dyn ObjectStore>,
    pub(super) name: String,
    pub(super) folder: Path,
    pub(super) open: Mutex<HashMap<String, Weak<Handle>>>,
}

pub(super) struct Handle {
    bodies: Arc<Bodies>,
    body: LargeBody,
    is_unwanted: AtomicBool,
    /// The folder of the key from which the body was taken.
    taken_from: Mutex<Option<Path>>,
}

impl Bodies {
    pub(super) fn handle(self: &Arc<Self>, body: LargeBody) -> Arc<Handle> {
        let mut open = self.open.lock();
        open.get(&body.name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let handle = Arc::new(Handle {
                bodies: Arc::clone(self),
                body,
                is_unwanted: false.into(),
                taken_from: Mutex::default(),
            });
            open.insert(handle.body.name.clone(), Arc::downgrade(&handle));
            handle
        })
    }

    /// The stored body behind `stream`, if it was taken from the key at `folder`. Putting it back
    /// can then reuse the object, with no upload.
    pub(super) fn reuse(self: &Arc<Self>, stream: &BodyStream, folder: &Path) -> Option<LargeBody> {
        let handle = stream
            .backing()
            .get()?
            .downcast_ref::<Handle>()
            .filter(|handle| Arc::ptr_eq(&handle.bodies, self))?;
        handle.taken_from.lock().take_if(|from| from == folder)?;
        handle.is_unwanted.store(false, Relaxed);
        Some(handle.body.clone())
    }

    pub(super) fn path_of(&self, name: &str) -> Path {
        self.folder.clone().join(name)
    }
}

impl Handle {
    pub(super) fn delete_when_dropped(&self) {
        self.is_unwanted.store(true, Relaxed);
    }

    pub(super) fn note_taken(&self, folder: &Path) {
        self.delete_when_dropped();
        *self.taken_from.lock() = Some(folder.clone());
    }

    pub(super) fn into_stream(self: Arc<Self>, limit: usize) -> BodyStream {
        let handle = Arc::clone(&self);
        let stream = BodyStream::reopening(
            move || std::future::ready(Ok(Arc::clone(&handle).reader())),
            limit,
        );
        stream.backing().get_or_init(|| self);
        stream
    }

    /// Reads the body with one request for each part, so that no timeout depends on the body's
    /// length or on the reader's pace.
    fn reader(self: Arc<Self>) -> impl AsyncRead + Send + use<> {
        let LargeBody { length, digest, .. } = self.body;
        let parts = stream::iter((0..length).step_by(PART)).then(move |start| {
            let handle = Arc::clone(&self);
            async move { handle.read(start, length.min(start.saturating_add(PART as u64))).await }
        });
        let mut hash = Sha256::new();
        let mut read = 0;
        // The last part is returned only if the checksum of the whole body is right.
        StreamReader::new(parts.map(move |part| {
            let part = part?;
            hash.update(&part);
            read += part.len() as u64;
            if read == length && hash.finalize_reset()[..] != digest {
                return Err(damaged("its checksum is wrong"));
            }
            Ok(part)
        }))
    }

    async fn read(&self, start: u64, end: u64) -> io::Result<Bytes> {
        let Bodies { store, name, .. } = &*self.bodies;
        let path = self.bodies.path_of(&self.body.name);
        match store.get_range(&path, start..end).await {
            Ok(part) if part.len() as u64 == end - start => Ok(part),
            Ok(_) => Err(damaged("it is cut short")),
            Err(error) if is_missing_object(&error) => Err(io::Error::other(
                CamelError::RouteError("the stored body has been removed, or has expired".into()),
            )),
            Err(_) if store.head(&path).await.is_ok_and(|held| held.size < end) => {
                Err(damaged("it is cut short"))
            }
            Err(error) => Err(io::Error::other(super::outage(name, error))),
        }
    }
}

fn damaged(how: &str) -> io::Error {
    io::Error::other(CamelError::InvalidMessage(
        format!("the stored body is damaged: {how}").into(),
    ))
}

impl Drop for Handle {
    fn drop(&mut self) {
        let mut open = self.bodies.open.lock();
        if open.get(&self.body.name).is_some_and(|held| held.strong_count() == 0) {
            open.remove(&self.body.name);
        }
        if self.is_unwanted.load(Relaxed) {
            let store = Arc::clone(&self.bodies.store);
            let path = self.bodies.path_of(&self.body.name);
            // If this delete fails, a sweep deletes the object once it has expired.
            spawn_cleanup(async move { drop(store.delete(&path).await) });
        }
    }
}
