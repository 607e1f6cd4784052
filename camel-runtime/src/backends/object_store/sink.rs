use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{Attribute, Attributes, ObjectStore};

use super::client::client_for;
use super::source::{Reading, default_polling};
use super::upload::{PART, read_part, upload};
use super::{push_segment, without_secrets};
use crate::backend::polling::PollOptions;
use crate::backend::{Filled, Overlap, Resolved, quoted, resolve_name, uri_options};
use crate::endpoint::Template;
use crate::{Body, BoxError, CamelError, Exchange, MockEndpoint, Setting, Setup, Sink, Target};

const MAX_KEY: usize = 1024;
/// The client treats a response that holds one of these words as a failure. The response to a
/// multipart upload repeats the key, so such keys cannot use one.
const READ_AS_ERRORS: [&str; 2] = ["InternalError", "SlowDown"];

/// `s3:bucket?key=..`: writes the body as an object, in place of any with that key. As a source it
/// takes the objects under a prefix. Each method is the URI option of its name.
///
/// ```
/// use camel_runtime::object_store::aws::AmazonS3Builder;
/// use camel_runtime::prelude::*;
///
/// let context = CamelContext::new();
/// context.register_connection("s3", AmazonS3Builder::from_env())?;
/// context.add_route(route! { from("direct:archive").to("s3:invoices?key=2026/${header.id}.json") })?;
/// # Ok::<(), CamelError>(())
/// ```
#[derive(Clone, Debug)]
pub struct S3 {
    pub(super) bucket: Setting<String>,
    pub(super) connection: Setting<String>,
    pub(super) key: Option<Template>,
    pub(super) reading: Reading,
    pub(super) polling: PollOptions,
    target: Resolved<(AmazonS3, Option<Filled>)>,
    /// The bucket and the key.
    stubbed: Resolved<(String, Option<Filled>)>,
}

impl S3 {
    /// The endpoint `s3:bucket`.
    pub fn new(bucket: impl Into<Setting<String>>) -> Self {
        Self {
            bucket: bucket.into(),
            connection: "s3".into(),
            key: None,
            reading: Reading::default(),
            polling: default_polling(),
            target: Resolved::pending(),
            stubbed: Resolved::pending(),
        }
    }

    uri_options! {
        /// The name under which an `AmazonS3Builder` is registered. The default is `"s3"`.
        connection: String;
    }

    /// The object's key. A value from the message is escaped, so it adds no folder. The default is
    /// the exchange's id.
    #[must_use]
    pub fn key(self, key: impl Into<Template>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    fn resolve_key(&self, setup: &mut Setup) -> Result<Option<Filled>, BoxError> {
        let key = self.key.as_ref().map(|key| key.resolve(setup)).transpose()?;
        if key.as_ref().and_then(Filled::fixed).is_some_and(|key| path_of(&key).is_err()) {
            return Err("`key` cannot name an object".into());
        }
        Ok(key)
    }

    async fn write(&self, exchange: &Exchange) -> Result<(), CamelError> {
        let (store, key) = self.target.get()?;
        let path = path_for(key.as_ref(), exchange).await?;
        let can_be_in_parts = !READ_AS_ERRORS.iter().any(|word| path.as_ref().contains(word));
        let media_type = exchange.input.body.media_type().map(str::to_owned);
        let attributes = Attributes::from_iter(media_type.map(|it| (Attribute::ContentType, it)));
        let written = if let Body::Stream(stream) = &exchange.input.body
            && can_be_in_parts
        {
            let mut reader = stream.open().await?;
            match read_part(&mut reader).await? {
                all if all.len() < PART => {
                    store.put_opts(&path, all.into(), attributes.into()).await.map(drop)
                }
                first => upload(store, &path, attributes, first, reader, |_| {}).await?,
            }
        } else {
            exchange.input.body.load().await?;
            store
                .put_opts(&path, exchange.input.body.to_bytes()?.into(), attributes.into())
                .await
                .map(drop)
        };
        // The key is valid, so the fault is the server's and any other message would fail too.
        written.map_err(|error| CamelError::unavailable(&self.uri(), without_secrets(error)))
    }
}

async fn path_for(key: Option<&Filled>, exchange: &Exchange) -> Result<Path, CamelError> {
    let by_id = || Path::from(exchange.id().to_string());
    let Some(key) = key else { return Ok(by_id()) };
    let escape = |value: &str, key: &mut String| {
        push_segment(value, key);
        Ok(())
    };
    // A dead letter must be sent even if it yields no valid key, so it falls back to its id.
    key.render_loading(exchange, escape)
        .await
        .and_then(|key| path_of(&key))
        .or_else(|error| exchange.error().map_or(Err(error), |_| Ok(by_id())))
}

pub(super) fn path_of(key: &str) -> Result<Path, CamelError> {
    // Stores that keep objects as files limit the length of each path segment.
    let fits = key.len() <= MAX_KEY && key.split('/').all(|part| (1..=255).contains(&part.len()));
    Path::parse(key).ok().filter(|_| fits).ok_or_else(|| {
        CamelError::InvalidMessage(format!(
            "{} cannot name an object: a key has at most {MAX_KEY} bytes, in parts of 1 to 255 that are not `.` or `..`",
            quoted(key)
        ).into())
    })
}

#[diagnostic::do_not_recommend]
impl Sink for S3 {
    const OVERLAP: Overlap = Overlap::Unordered;

    fn uri(&self) -> String {
        format!("s3:{}", self.bucket)
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let key = self.resolve_key(setup)?;
        let settings =
            setup.connection::<AmazonS3Builder>(&self.connection.resolve_text(setup)?)?;
        self.bucket.resolve_address("s3", setup)?;
        let store = client_for(&resolve_name(&self.bucket, setup)?, &settings)?;
        self.target.set(Some((store, key)));
        Ok(())
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        Ok(Box::pin(self.write(exchange)).await?)
    }

    fn prepare_stub(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let key = self.resolve_key(setup)?;
        self.stubbed.set(Some((self.bucket.resolve_address("s3", setup)?, key)));
        Ok(())
    }

    async fn send_to_stub(
        &self,
        exchange: &mut Exchange,
        stub: &MockEndpoint,
    ) -> Result<(), BoxError> {
        let (bucket, key) = self.stubbed.get()?;
        let path = path_for(key.as_ref(), exchange).await?;
        stub.receive_body(exchange, Target::named(bucket, Some(path.into()))).await
    }
}
