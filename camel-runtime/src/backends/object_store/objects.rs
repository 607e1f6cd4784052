//! Objects as messages, for the `s3:` source and for `poll_enrich`.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{Attribute, GetOptions, ObjectMeta, ObjectStore};
use tokio_util::io::StreamReader;

use super::client::client_for;
use super::sink::{S3, path_of};
use super::upload::PART;
use super::{push_segment, unless_gone, without_secrets};
use crate::backend::{
    Labels, Naming, Readable, StubDelivery, add_missing, now, quoted, resolve_charset, resolve_name,
};
use crate::{Body, BodyStream, BoxError, CamelError, Headers, Message, Setup};

const KEY_HEADER: &str = "CamelAwsS3Key";

/// The headers that the test has not given are those of an object that was written just now.
pub(super) fn add_stub_headers(delivery: &StubDelivery<'_>, headers: &mut Headers) {
    add_missing(headers, KEY_HEADER, delivery.key_or_number());
    add_missing(headers, "CamelAwsS3ContentLength", delivery.length);
    add_missing(headers, "CamelAwsS3LastModified", now().ok().map(jiff::Timestamp::as_millisecond));
    add_missing(headers, "CamelAwsS3ETag", format!("\"{}\"", delivery.number));
}

/// A bucket that is read from.
#[doc(hidden)]
pub struct Objects {
    pub(super) uri: String,
    pub(super) store: AmazonS3,
    max_body: usize,
    labels: Labels,
    /// Whether messages choose the keys that are read.
    is_key_chosen: bool,
}

impl S3 {
    pub(super) fn resolve_objects(
        &self,
        is_key_chosen: bool,
        setup: &Setup,
    ) -> Result<Arc<Objects>, BoxError> {
        let settings =
            setup.connection::<AmazonS3Builder>(&self.connection.resolve_text(setup)?)?;
        self.bucket.resolve_address("s3", setup)?;
        Ok(Arc::new(Objects {
            uri: self.uri(),
            store: client_for(&resolve_name(&self.bucket, setup)?, &settings)?,
            max_body: self.reading.max_body.resolve_size(setup)?,
            labels: Labels {
                charset: resolve_charset(self.reading.charset.as_ref(), setup)?,
                max_unpacked: self.reading.max_unpacked.resolve_size(setup)?,
            },
            is_key_chosen,
        }))
    }
}

impl Objects {
    /// The message of the object as it is now, or `None` if there is none. Its body is read later.
    pub(super) async fn message(
        self: &Arc<Self>,
        path: &Path,
    ) -> object_store::Result<Option<(Message, ObjectMeta)>> {
        let head = self.store.get_opts(path, GetOptions::new().with_head(true)).await;
        let Some(head) = unless_gone(head)? else { return Ok(None) };
        let declared = head.attributes.get(&Attribute::ContentType).map(AsRef::as_ref);
        let label = self.labels.of_declared(std::path::Path::new(path.as_ref()), declared);
        let object = head.meta;
        let body = Body::from(Arc::clone(self).stream(object.clone()));
        let message = Message::new(body.labelled(Some(label)))
            .with_header(KEY_HEADER, path.to_string())
            .with_header("CamelAwsS3ContentLength", object.size)
            .with_header("CamelAwsS3LastModified", object.last_modified.timestamp_millis())
            .with_header("CamelAwsS3ETag", object.e_tag.clone());
        Ok(Some((message, object)))
    }

    /// It makes one request for each part, so that no timeout depends on the object's length or on
    /// the reader's pace.
    fn stream(self: Arc<Self>, object: ObjectMeta) -> BodyStream {
        let max_body = self.max_body;
        let shared = Arc::new((self, object));
        let open = move || {
            let shared = Arc::clone(&shared);
            let parts = stream::iter((0..shared.1.size).step_by(PART)).then(move |start| {
                let shared = Arc::clone(&shared);
                async move { shared.0.read_part(&shared.1, start).await }
            });
            std::future::ready(Ok(StreamReader::new(parts)))
        };
        BodyStream::reopening(open, max_body)
    }

    async fn read_part(&self, object: &ObjectMeta, start: u64) -> io::Result<Bytes> {
        let end = object.size.min(start.saturating_add(PART as u64));
        let options =
            GetOptions::new().with_range(Some(start..end)).with_if_match(object.e_tag.clone());
        let read = async { self.store.get_opts(&object.location, options).await?.bytes().await };
        let error = match unless_gone(read.await) {
            Ok(Some(part)) if part.len() as u64 == end - start => return Ok(part),
            Ok(_) | Err(object_store::Error::Precondition { .. }) => {
                let key = quoted(object.location.as_ref());
                let cause = format!("{key} has changed or gone while it was read");
                CamelError::unavailable(&self.uri, cause)
            }
            Err(error) => self.failure(&object.location, error).await,
        };
        Err(io::Error::other(error))
    }

    /// An error of the server is an outage, since any other message would fail too. The exception is
    /// a key that a message chose and that is forbidden, while the bucket can be listed: as an outage,
    /// that message would hold its route up for ever.
    async fn failure(&self, path: &Path, error: object_store::Error) -> CamelError {
        let is_fault_of_key = self.is_key_chosen
            && matches!(error, object_store::Error::PermissionDenied { .. })
            && self.store.list(Some(path)).next().await.transpose().is_ok();
        if is_fault_of_key {
            CamelError::from_endpoint(&self.uri, without_secrets(error))
        } else {
            CamelError::unavailable(&self.uri, without_secrets(error))
        }
    }

    /// Fails if the bucket has gone. The answer to a `HEAD` has no body, so it does not tell that
    /// from a missing object.
    async fn check_bucket(&self, missing: &Path) -> object_store::Result<()> {
        let options = GetOptions::new().with_range(Some(0..1));
        unless_gone(self.store.get_opts(missing, options).await).map(drop)
    }
}

/// Adds a value from the message to a `path`. Some servers take a backslash for a slash, and then
/// follow the `..` beside it out of the folder.
fn push_path(value: &str, path: &mut String) -> Result<(), CamelError> {
    if value.contains('\\') {
        let problem = format!("{} cannot be part of a `path`: it holds a backslash", quoted(value));
        return Err(CamelError::InvalidMessage(problem.into()));
    }
    path.push_str(value);
    Ok(())
}

#[diagnostic::do_not_recommend]
impl Readable for S3 {
    type Reader = Arc<Objects>;

    fn shown_uri(&self) -> String {
        self.uri()
    }

    fn naming(&self, setup: &mut Setup) -> Result<Naming, BoxError> {
        let (template, append): (_, fn(&str, &mut String) -> _) =
            match (&self.key, &self.reading.path) {
                (Some(key), None) => (key, |value, key| {
                    push_segment(value, key);
                    Ok(())
                }),
                (None, Some(path)) => (path, push_path),
                _ => return Err("`poll_enrich` needs either a `key` or a `path`".into()),
            };
        Ok(Naming {
            place: resolve_name(&self.bucket, setup)?,
            header: KEY_HEADER,
            template: template.resolve(setup)?,
            append,
            check: |key| path_of(key).map(drop),
        })
    }

    fn reader(&self, setup: &mut Setup) -> Result<Arc<Objects>, BoxError> {
        let is_key_chosen = self.naming(setup)?.template.fixed().is_none();
        self.resolve_objects(is_key_chosen, setup)
    }

    async fn read(objects: &Arc<Objects>, key: &str) -> Result<Option<Message>, CamelError> {
        let path = path_of(key)?;
        let found = match objects.message(&path).await {
            Ok(None) => objects.check_bucket(&path).await.map(|()| None),
            found => found,
        };
        match found {
            Ok(found) => Ok(found.map(|(message, _)| message)),
            Err(error) => Err(objects.failure(&path, error).await),
        }
    }
}
