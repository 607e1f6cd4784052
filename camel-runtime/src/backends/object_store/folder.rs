//! A local folder as a store, on which every call fails while the folder is away.
//!
//! `LocalFileSystem` takes a missing folder for an empty one, and makes it again at the next write.
//! Payloads would then count as expired, and new ones would be hidden when the folder comes back.
//! So it only reads and deletes here: a check before its writes would leave a moment in which the
//! folder could go.

use std::path::{Path as DiskPath, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, io};

use async_trait::async_trait;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
    UploadPart,
};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::staged::Staged;
use crate::BoxError;
use crate::backend::disk::FileId;

/// How often a write starts again because a delete has just removed its empty subfolder.
const MAX_RACES: usize = 10;

#[derive(Clone, Debug)]
pub(super) struct Folder(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    files: LocalFileSystem,
    root: PathBuf,
    /// What `root` was when it was last found.
    id: Mutex<FileId>,
}

#[derive(Debug)]
struct Upload {
    staged: Arc<Staged>,
    length: u64,
}

/// The error of a call that changed no object.
#[derive(Debug)]
pub(super) struct Unchanged(io::Error);

impl Folder {
    /// Makes the folder if it is missing.
    pub(super) fn open(path: &DiskPath) -> Result<Self, BoxError> {
        fs::create_dir_all(path)?;
        let root = path.canonicalize()?;
        let files = LocalFileSystem::new_with_prefix(&root)?.with_automatic_cleanup(true);
        let id = Mutex::new(FileId::from(&root.metadata()?));
        Ok(Self(Arc::new(Shared { files, root, id })))
    }

    pub(super) fn on_disk(&self, location: &Path) -> Result<PathBuf> {
        self.0.files.path_to_filesystem(location)
    }

    async fn check(self) -> Result<()> {
        spawn_blocking(move || self.0.check()).await?
    }

    /// "Not found" is believed only if the folder is there.
    async fn checked<T>(self, result: Result<T>) -> Result<T> {
        if matches!(result, Err(Error::NotFound { .. })) {
            self.check().await?;
        }
        result
    }
}

impl Shared {
    fn check(&self) -> Result<()> {
        let away = |why: &dyn fmt::Display| {
            unchanged(io::Error::other(format!("its folder is away: {why}")))
        };
        // The dot makes this fail on a file, and on a folder that may not be entered.
        let now = FileId::from(&self.root.join(".").metadata().map_err(|error| away(&error))?);
        let before = *self.id.lock();
        // A volume that is mounted again may get a new device number, but it keeps its inodes.
        if now.device != before.device
            && now.inode != before.inode
            && !self.root.join(super::TOP_FOLDER).is_dir()
        {
            return Err(away(&"another file system is in its place, as when it is not mounted"));
        }
        *self.id.lock() = now;
        Ok(())
    }

    fn stage(&self, path: &DiskPath) -> Result<Staged> {
        use io::ErrorKind::{AlreadyExists, NotFound};
        let mut races = 0;
        loop {
            self.check()?;
            match Staged::create(&self.root, path) {
                Err(error)
                    if races < MAX_RACES && matches!(error.kind(), NotFound | AlreadyExists) =>
                {
                    races += 1;
                }
                staged => return staged.map_err(unchanged),
            }
        }
    }

    fn put(&self, path: &DiskPath, payload: &PutPayload, replaces: bool) -> Result<PutResult> {
        let staged = self.stage(path)?;
        match staged.write(0, payload).and_then(|()| staged.publish(replaces)) {
            Ok(synced) => synced.map(|()| written()).map_err(failure),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Err(Error::AlreadyExists { path: path.display().to_string(), source: error.into() })
            }
            Err(error) => Err(unchanged(error)),
        }
    }
}

fn written() -> PutResult {
    PutResult { e_tag: None, version: None, extensions: http::Extensions::new() }
}

fn unchanged(error: io::Error) -> Error {
    failure(Unchanged(error))
}

fn failure(error: impl Into<BoxError>) -> Error {
    Error::Generic { store: "LocalFileSystem", source: error.into() }
}

#[async_trait]
impl ObjectStore for Folder {
    async fn put_opts(
        &self,
        location: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        let path = self.on_disk(location)?;
        let replaces = options.mode == PutMode::Overwrite;
        let shared = Arc::clone(&self.0);
        spawn_blocking(move || shared.put(&path, &payload, replaces)).await?
    }

    async fn put_multipart_opts(
        &self,
        location: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        let path = self.on_disk(location)?;
        let shared = Arc::clone(&self.0);
        let staged = spawn_blocking(move || shared.stage(&path)).await??;
        Ok(Box::new(Upload { staged: Arc::new(staged), length: 0 }))
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        self.clone().checked(self.0.files.get_opts(location, options).await).await
    }

    fn delete_stream(
        &self,
        locations: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let folder = self.clone();
        self.0.files.delete_stream(locations).then(move |gone| folder.clone().checked(gone)).boxed()
    }

    /// The folder is checked before and after, since it may come or go during the listing.
    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let check = || stream::once(self.clone().check()).try_filter_map(async |()| Ok(None));
        check().chain(self.0.files.list(prefix)).chain(check()).boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.clone().check().await?;
        self.0.files.list_with_delimiter(prefix).await
    }

    /// The repository copies nothing.
    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        Err(Error::NotImplemented { operation: "a copy".into(), implementer: self.to_string() })
    }
}

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, part: PutPayload) -> UploadPart {
        let staged = Arc::clone(&self.staged);
        let offset = self.length;
        self.length += part.content_length() as u64;
        Box::pin(async move {
            spawn_blocking(move || staged.write(offset, &part)).await?.map_err(unchanged)
        })
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let staged = Arc::clone(&self.staged);
        let synced = spawn_blocking(move || staged.publish(true)).await?.map_err(unchanged)?;
        synced.map(|()| written()).map_err(failure)
    }

    /// The file is deleted when the upload is dropped.
    async fn abort(&mut self) -> Result<()> {
        Ok(())
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.files.fmt(f)
    }
}

impl fmt::Display for Unchanged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Unchanged {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.0)
    }
}
