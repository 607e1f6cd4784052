//! The `s3:` source: it polls a prefix, and deletes, moves or remembers each object that succeeds.

use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use super::objects::Objects;
use super::sink::{S3, path_of};
use super::{unless_gone, without_secrets};
use crate::backend::polling::{Listed, Listing, Opening, PollOptions, Polled, Poller};
use crate::backend::{
    Hazard, Resolved, StubReading, WithCauses, quoted, resolve_name, uri_options,
};
use crate::endpoint::Template;
use crate::{BoxError, Intake, Setting, Setup, Sink, Source};

/// The options of an `S3` that only reading has.
#[derive(Clone, Debug)]
pub(super) struct Reading {
    prefix: Option<Setting<String>>,
    suffix: Option<Setting<String>>,
    recursive: Setting<bool>,
    delete: Setting<bool>,
    move_to: Option<Setting<String>>,
    pub(super) path: Option<Template>,
    pub(super) max_body: Setting<usize>,
    pub(super) max_unpacked: Setting<usize>,
    pub(super) charset: Option<Setting<String>>,
    poller: Resolved<Poller<Prefix>>,
}

impl Default for Reading {
    fn default() -> Self {
        Self {
            prefix: None,
            suffix: None,
            recursive: false.into(),
            delete: false.into(),
            move_to: None,
            path: None,
            max_body: (64 << 20).into(),
            max_unpacked: (1 << 30).into(),
            charset: None,
            poller: Resolved::pending(),
        }
    }
}

pub(super) fn default_polling() -> PollOptions {
    PollOptions::polling_every(Duration::from_secs(5))
}

impl S3 {
    uri_options! {
        /// Source: the folder whose objects are taken, such as `in/orders`. The default is the top.
        prefix in reading: String;
        /// Source: takes only the keys that end with this.
        suffix in reading: String;
        /// Source: whether to look in subfolders. The default is false.
        recursive in reading: bool;
        /// Source: whether an object that has succeeded is deleted. The default is false.
        delete in reading: bool;
        /// Source: the folder of the bucket to which an object that has succeeded is moved.
        move_to in reading: String;
        /// Source: whether an object that has succeeded stays, and is remembered. The default is false.
        keep in polling: bool;
        /// Source: the idempotent repository by which processes share the objects. It is required.
        repository in polling: String;
        /// Source: what the repository knows the objects by. The default is the bucket's name.
        namespace in polling: String;
        /// Source: how long others wait for an object whose process has died. The default is 30 s.
        lease in polling: Duration;
        /// Source: the wait between listings. The default is 5 s.
        poll in polling: Duration;
        /// Source: the most objects that are taken and not settled. The default is 100.
        prefetch in polling: usize;
        /// Reading: the most bytes of an object that a step may load. The default is 64 MiB.
        max_body in reading: usize;
        /// Reading: the most bytes that a `.gz` object may unpack to. The default is 1 GiB.
        max_unpacked in reading: usize;
        /// Reading: the encoding of objects that have no byte-order mark. By default each step decides.
        charset in reading: String;
    }

    /// For `poll_enrich`, in place of `key`: a key in which a value from the message may add folders.
    #[must_use]
    pub fn path(mut self, path: impl Into<Template>) -> Self {
        self.reading.path = Some(path.into());
        self
    }

    fn resolve_prefix(&self, setup: &Setup) -> Result<Prefix, BoxError> {
        let folder = |option: &str, given: &Option<Setting<String>>| -> Result<_, BoxError> {
            let Some(text) = setup.optional(given.as_ref())? else { return Ok(None) };
            let path = path_of(text.strip_suffix('/').unwrap_or(&text));
            Ok(Some(
                path.map_err(|_| format!("`{option}` must name a folder, such as `in/orders`"))?,
            ))
        };
        let Reading { prefix, suffix, recursive, delete, move_to, .. } = &self.reading;
        let prefix = folder("prefix", prefix)?.unwrap_or_default();
        let move_to = folder("move_to", move_to)?;
        let endings =
            [delete.resolve(setup)?, move_to.is_some(), self.polling.keep.resolve(setup)?];
        if endings.into_iter().filter(|is_chosen| *is_chosen).count() != 1 {
            return Err("it needs exactly one of `delete=true`, `move_to` and `keep=true`".into());
        }
        if move_to.as_ref().is_some_and(|move_to| prefix.prefix_matches(move_to)) {
            return Err("`move_to` cannot be the `prefix`, or a folder above it".into());
        }
        Ok(Prefix {
            objects: self.resolve_objects(false, setup)?,
            folder: prefix,
            suffix: setup.optional(suffix.as_ref())?.unwrap_or_default(),
            is_recursive: recursive.resolve(setup)?,
            move_to,
        })
    }
}

/// A program that has both traits in scope and calls these on an `S3` means those of `Sink`. Without
/// them its call would be ambiguous.
#[doc(hidden)]
impl S3 {
    #[must_use]
    pub fn uri(&self) -> String {
        Sink::uri(self)
    }

    pub fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        Sink::prepare(self, setup)
    }
}

#[diagnostic::do_not_recommend]
impl Source for S3 {
    fn uri(&self) -> String {
        Sink::uri(self)
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let prefix = self.resolve_prefix(setup)?;
        let address = format!("s3:{}", resolve_name(&self.bucket, setup)?);
        // An object is whole from the moment that it is listed.
        let poller = self.polling.poller(prefix, &address, Duration::ZERO, setup)?;
        if !self.polling.keep.resolve(setup)? {
            let finding = "the source checks an object and deletes it in separate requests";
            setup.raise_hazard(Hazard::ReplacedObject, finding);
        }
        self.reading.poller.set(Some(poller));
        Ok(())
    }

    fn prepare_stub(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let reading = self.polling.for_stub(setup)?;
        setup.read_stub(StubReading { add_headers: super::objects::add_stub_headers, ..reading });
        Ok(())
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        self.reading.poller.get()?.run(&intake, |_| {}).await;
        Ok(())
    }
}

struct Prefix {
    objects: Arc<Objects>,
    folder: Path,
    suffix: String,
    is_recursive: bool,
    /// `None` if objects are deleted or kept.
    move_to: Option<Path>,
}

impl Prefix {
    fn takes(&self, key: &Path) -> bool {
        // The marker of the folder itself is listed under the folder's name.
        *key != self.folder
            && key.as_ref().ends_with(&self.suffix)
            && !self.move_to.as_ref().is_some_and(|moved| key.prefix_matches(moved))
    }

    fn failure(&self, action: &str, key: &Path, error: object_store::Error) -> String {
        let cause = without_secrets(error);
        let key = quoted(key.as_ref());
        format!("cannot {action} {key} in `{}`: {}", self.objects.uri, WithCauses(&*cause))
    }

    async fn is_unchanged(&self, object: &ObjectMeta) -> object_store::Result<bool> {
        let now = unless_gone(self.objects.store.head(&object.location).await)?;
        Ok(now.is_some_and(|now| now == *object))
    }

    /// The client cannot delete on a condition, so the object is looked at just before each change.
    async fn move_or_delete(&self, object: &ObjectMeta) -> object_store::Result<()> {
        let store = &self.objects.store;
        let key = &object.location;
        if let Some(folder) = &self.move_to
            && self.is_unchanged(object).await?
        {
            let within = key.prefix_match(&self.folder).into_iter().flatten();
            let destination: Path = folder.parts().chain(within).collect();
            store.copy(key, &destination).await?;
        }
        if self.is_unchanged(object).await? {
            unless_gone(store.delete(key).await)?;
        }
        Ok(())
    }
}

/// The size, the time in seconds since 1970, and the entity tag. This text is a stored format.
fn version_of(object: &ObjectMeta) -> String {
    format!("{} {} {}", object.size, object.last_modified.timestamp(), tag_of(object))
}

fn tag_of(object: &ObjectMeta) -> &str {
    object.e_tag.as_deref().unwrap_or_default().trim_matches('"')
}

/// Either sign is enough, since an object would never be taken if a server's listing and its answer
/// to a `HEAD` always differed in the other.
fn is_as_listed(object: &ObjectMeta, listed: &ObjectMeta) -> bool {
    object.size == listed.size
        && (tag_of(object) == tag_of(listed)
            || object.last_modified.timestamp() == listed.last_modified.timestamp())
}

impl Polled for Prefix {
    type Item = ObjectMeta;
    type Opened = ObjectMeta;

    async fn list(&self) -> Result<Listing<ObjectMeta>, BoxError> {
        let store = &self.objects.store;
        let listed = if self.is_recursive {
            store.list(Some(&self.folder)).try_collect::<Vec<_>>().await
        } else {
            store.list_with_delimiter(Some(&self.folder)).await.map(|listed| listed.objects)
        };
        let objects = listed.map_err(|error| {
            format!("cannot list `{}`: {}", self.objects.uri, WithCauses(&*without_secrets(error)))
        })?;
        let items = objects.into_iter().filter(|object| self.takes(&object.location)).map(|item| {
            Listed { name: item.location.to_string(), version: version_of(&item), item }
        });
        Ok(Listing { items: items.collect(), unreadable: 0, stalled: 0 })
    }

    async fn open(&self, listed: &ObjectMeta) -> Result<Opening<ObjectMeta>, BoxError> {
        match self.objects.message(&listed.location).await {
            Ok(Some((message, object))) if is_as_listed(&object, listed) => {
                Ok(Opening::Message(message, object))
            }
            Ok(_) => Ok(Opening::Missing),
            Err(error @ object_store::Error::PermissionDenied { .. }) => {
                Ok(Opening::Forbidden(self.failure("read", &listed.location, error)))
            }
            Err(error) => Err(self.failure("read", &listed.location, error).into()),
        }
    }

    async fn remove(&self, object: &ObjectMeta) -> Result<(), BoxError> {
        let removed = self.move_or_delete(object).await;
        Ok(removed.map_err(|error| self.failure("move or delete", &object.location, error))?)
    }
}
