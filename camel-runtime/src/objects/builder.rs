use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode, PutPayload};

use super::bodies::Bodies;
use super::entry::Name;
use super::shelf::TAKEN;
use super::{ObjectStoreClaimCheckRepository, push_segment, unless_gone};
use crate::CamelError;
use crate::durable::{PAYLOAD_RETENTION, Sweeper, check_settings, millis, now_millis};

/// The settings of an [`ObjectStoreClaimCheckRepository`].
#[must_use]
pub struct ObjectStoreBuilder {
    store: Arc<dyn ObjectStore>,
    namespace: String,
    retention: Duration,
    max_body: usize,
}

impl ObjectStoreBuilder {
    pub(super) fn new(store: Arc<dyn ObjectStore>, namespace: &str) -> Self {
        Self {
            store,
            namespace: namespace.to_owned(),
            retention: PAYLOAD_RETENTION,
            max_body: 64 << 20,
        }
    }

    /// How long a payload is kept. The default is 14 days.
    pub fn retention(self, retention: Duration) -> Self {
        Self { retention, ..self }
    }

    /// The most bytes of a streamed body that a step may load into memory. The default is 64 MiB.
    pub fn max_body(self, max_body: usize) -> Self {
        Self { max_body, ..self }
    }

    /// Checks the store by writing to it.
    ///
    /// # Errors
    /// If a setting is wrong, or the store cannot be reached, refuses us or cannot put conditionally.
    pub async fn connect(self) -> Result<ObjectStoreClaimCheckRepository, CamelError> {
        let Self { store, namespace, retention, max_body } = self;
        check_settings(&namespace, retention)?;
        let (name, mut root) = (store.to_string(), "camel/".to_owned());
        push_segment(&namespace, &mut root);
        let root =
            Path::parse(root).map_err(|error| CamelError::configuration(error.to_string()))?;
        let bodies = Arc::new(Bodies {
            store,
            name,
            folder: root.clone().join("bodies"),
            open: parking_lot::Mutex::default(),
        });
        probe(&bodies).await?;

        let (swept, folder) = (Arc::clone(&bodies), root.clone());
        // A body that is being read as it expires gets a little longer.
        let grace = millis(retention.min(Duration::from_hours(1)));
        let sweeper = Sweeper::start(retention, Duration::from_hours(1), move || {
            sweep(Arc::clone(&swept), folder.clone(), grace)
        });
        Ok(ObjectStoreClaimCheckRepository {
            bodies,
            root,
            retention: millis(retention),
            max_body,
            turns: parking_lot::Mutex::default(),
            _sweeper: sweeper,
        })
    }
}

/// Some servers accept the condition and ignore it, which would give one payload to two takers.
async fn probe(bodies: &Bodies) -> Result<(), CamelError> {
    let (store, path) =
        (&bodies.store, bodies.path_of(&Name::new(0, now_millis() + 3_600_000).to_string()));
    let create =
        || store.put_opts(&path, PutPayload::from_static(b"probe"), PutMode::Create.into());
    let second = async {
        create().await?;
        Ok(create().await)
    };
    let problem = match second.await {
        Ok(Err(Error::AlreadyExists { .. })) => None,
        Ok(Ok(_)) | Err(Error::NotImplemented { .. } | Error::NotSupported { .. }) => {
            Some("it cannot put conditionally".into())
        }
        Ok(Err(error)) | Err(error) => return Err(CamelError::repository(&bodies.name, error)),
    };
    let problem: Option<crate::BoxError> =
        problem.or(store.delete(&path).await.err().map(Into::into));
    problem.map_or(Ok(()), |problem| Err(CamelError::repository(&bodies.name, problem)))
}

async fn sweep(bodies: Arc<Bodies>, root: Path, grace: u64) -> Result<bool, CamelError> {
    const BATCH: usize = 1000;
    let now = now_millis();
    let has_expired = |path: &Path| {
        let name = path.filename().and_then(|name| Name::parse(name.trim_end_matches(TAKEN)));
        name.is_some_and(|name| name.expiry.saturating_add(grace) <= now)
    };
    let expired = bodies
        .store
        .list(Some(&root))
        .map_ok(|object| object.location)
        .try_filter(|path| std::future::ready(has_expired(path)));
    let swept =
        expired.try_chunks(BATCH).map_err(|failure| failure.1).try_for_each(async |paths| {
            let mut deleted = bodies.store.delete_stream(stream::iter(paths).map(Ok).boxed());
            while let Some(result) = deleted.next().await {
                unless_gone(result)?;
            }
            Ok(())
        });
    swept.await.map(|()| false).map_err(|error| CamelError::repository(&bodies.name, error))
}

impl fmt::Debug for ObjectStoreBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ObjectStoreBuilder")
            .field("namespace", &self.namespace)
            .finish_non_exhaustive()
    }
}
