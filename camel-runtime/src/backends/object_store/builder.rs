use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode, PutPayload};

use super::bodies::Bodies;
use super::entry::Name;
use super::folder::Folder;
use super::sweep::Sweep;
use super::{ObjectStoreClaimCheckRepository, TOP_FOLDER, outage, push_segment};
use crate::CamelError;
use crate::backend::contain_panic;
use crate::backend::durable::{PAYLOAD_RETENTION, Sweeper, check_settings, millis, now_millis};

/// The settings of an [`ObjectStoreClaimCheckRepository`].
#[must_use]
pub struct ObjectStoreBuilder {
    store: Arc<dyn ObjectStore>,
    /// The same store, if it is a local folder.
    local: Option<Folder>,
    namespace: String,
    retention: Duration,
    max_body: usize,
}

impl ObjectStoreBuilder {
    pub(super) fn new(store: Arc<dyn ObjectStore>, namespace: &str) -> Self {
        Self {
            store,
            local: None,
            namespace: namespace.to_owned(),
            retention: PAYLOAD_RETENTION,
            max_body: 64 << 20,
        }
    }

    pub(super) fn local(folder: Folder, namespace: &str) -> Self {
        Self { local: Some(folder.clone()), ..Self::new(Arc::new(folder), namespace) }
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
        let Self { store, local, namespace, retention, max_body } = self;
        check_settings(&namespace, retention)?;
        let name = store.to_string();
        let mut root = format!("{TOP_FOLDER}/");
        push_segment(&namespace, &mut root);
        let root =
            Path::parse(root).map_err(|error| CamelError::configuration(error.to_string()))?;
        let bodies = Arc::new(Bodies {
            store,
            name,
            folder: root.clone().join("bodies"),
            open: parking_lot::Mutex::default(),
        });
        contain_panic(pin!(probe(&bodies))).await.map_err(|error| match error {
            // The S3 client panics on a setting that cannot go in a header or a URL.
            CamelError::Panicked(_) => CamelError::configuration(
                "the store's client panicked on its first request; look for a line break in its credentials or region, or an endpoint that is not a URL",
            ),
            other => other,
        })?;

        let sweep = Arc::new(Sweep {
            bodies: Arc::clone(&bodies),
            root: root.clone(),
            on_disk: local
                .and_then(|local| Some(local.on_disk(&bodies.folder).ok()?.parent()?.to_owned())),
            grace: millis(retention.min(Duration::from_hours(1))),
        });
        let sweeper =
            Sweeper::start(retention, Duration::from_hours(1), move || Arc::clone(&sweep).run());
        Ok(ObjectStoreClaimCheckRepository {
            bodies,
            root,
            retention: millis(retention),
            max_body,
            take_locks: parking_lot::Mutex::default(),
            _sweeper: sweeper,
        })
    }
}

/// Checks that conditional puts work. Some servers accept the condition and ignore it, which would
/// give one payload to two takers.
async fn probe(bodies: &Bodies) -> Result<(), CamelError> {
    let store = &bodies.store;
    let path = bodies.path_of(&Name::new(0, now_millis() + 3_600_000).to_string());
    let create =
        || store.put_opts(&path, PutPayload::from_static(b"probe"), PutMode::Create.into());
    let second = async {
        create().await?;
        Ok(create().await)
    };
    let is_conditional = match second.await {
        Ok(Err(Error::AlreadyExists { .. })) => true,
        Ok(Ok(_)) | Err(Error::NotImplemented { .. } | Error::NotSupported { .. }) => false,
        Ok(Err(error)) | Err(error) => return Err(outage(&bodies.name, error)),
    };
    let deleted = store.delete(&path).await;
    if !is_conditional {
        return Err(CamelError::repository(&bodies.name, "it cannot put conditionally"));
    }
    deleted.map_err(|error| outage(&bodies.name, error))
}

impl fmt::Debug for ObjectStoreBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ObjectStoreBuilder")
            .field("namespace", &self.namespace)
            .finish_non_exhaustive()
    }
}
