use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::engine::activity::{Activity, Workload};
use crate::telemetry::incidents::IncidentLog;
use crate::{ClaimCheckRegistry, IdempotentRegistry, NamedRegistry};

type Link = dyn Fn(&tracing::Span, &mut HashMap<String, String>) + Send + Sync;

/// What `CamelContextBuilder::link_spans` was given.
#[derive(Clone)]
pub(crate) struct SpanLink(pub(crate) Arc<Link>);

impl std::fmt::Debug for SpanLink {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("SpanLink")
    }
}

/// Everything in a context that a route can name.
pub(crate) struct Resources {
    pub(crate) claim_check_repositories: ClaimCheckRegistry,
    pub(crate) idempotent_repositories: IdempotentRegistry,
    pub(crate) connections: NamedRegistry<dyn Any + Send + Sync>,
    pub(crate) properties: Mutex<HashMap<String, String>>,
    pub(crate) incidents: Arc<IncidentLog>,
    /// The activity of the context itself, which also counts the work of its producers.
    pub(crate) activity: Arc<Activity>,
    pub(crate) span_link: Option<SpanLink>,
    shared: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

impl Resources {
    pub(crate) fn new(span_link: Option<SpanLink>) -> Self {
        Self {
            claim_check_repositories: NamedRegistry::new(),
            idempotent_repositories: NamedRegistry::new(),
            connections: NamedRegistry::new(),
            properties: Mutex::default(),
            incidents: Arc::default(),
            activity: Arc::<Workload>::default().add("producer"),
            span_link,
            shared: Mutex::default(),
        }
    }

    pub(crate) fn property(&self, name: &str) -> Option<String> {
        let set = self.properties.lock().get(name).cloned();
        set.or_else(|| std::env::var(Self::variable_for(name)).ok())
    }

    pub(crate) fn missing_property(name: &str) -> String {
        format!(
            "the property `{name}` is not set; call `context.set_property`, or set the environment variable {}",
            Self::variable_for(name)
        )
    }

    fn variable_for(property: &str) -> String {
        let spell = |character: char| {
            if character.is_ascii_alphanumeric() { character.to_ascii_uppercase() } else { '_' }
        };
        property.chars().map(spell).collect()
    }

    /// The context's only `T`, made on first use. Endpoints keep their shared tables here, so that
    /// this module need not depend on them.
    pub(crate) fn shared<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut shared = self.shared.lock();
        let value = shared.entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(T::default()));
        Arc::clone(value).downcast().unwrap_or_default()
    }
}
