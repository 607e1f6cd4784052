//! Readiness and liveness.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::ready::ReadyRoute;
use super::{CamelContext, RouteState};
use crate::engine::activity::Phase;
use crate::engine::task::{BoxFuture, contain_panic};
use crate::error::WithCauses;
use crate::repository::RepositoryId;
use crate::setup::Store;
use crate::telemetry::logging::{LogLevel, log};
use crate::{Backlog, BoxError, CamelError, StepLifecycle};

const MAX_CHECK: Duration = Duration::from_secs(2);
/// The key that a health check looks up in a store. It is never written.
const PROBE_KEY: &str = "camel-health-probe";

/// What [`CamelContext::health`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Health {
    /// Whether the context has started, and has not begun to stop.
    pub is_running: bool,
    /// One for the source of each running route and each store that one uses, and one for any
    /// other lifecycle that fails its check.
    pub checks: Vec<HealthCheck>,
}

/// The result of checking one source, store or lifecycle.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HealthCheck {
    /// Such as "source `kafka:orders` of the route `billing`".
    pub name: String,
    /// The route whose source it is; `None` for a store or a lifecycle.
    pub route_id: Option<String>,
    /// `None` if it works.
    pub problem: Option<String>,
    /// How far behind the source is, for a broker, an outbox or a folder. A backlog does not make
    /// the source unready.
    pub backlog: Option<Backlog>,
}

impl Health {
    /// Whether the context is running and every check has passed.
    #[must_use]
    pub fn is_ready(&self) -> bool {
        self.is_running && self.checks.iter().all(|check| check.problem.is_none())
    }
}

/// The checks that are failing, by name, with the times of the first and the latest failure in a
/// row.
#[derive(Default)]
pub(super) struct Failing(HashMap<String, (Instant, Instant)>);

struct Probe {
    name: String,
    route_id: Option<String>,
    backlog: Option<Backlog>,
    is_always_listed: bool,
    ask: BoxFuture<'static, Result<(), BoxError>>,
}

impl CamelContext {
    /// Asks every source and store at once, and gives each two seconds.
    pub async fn health(&self) -> Health {
        let is_running = self.activity().is(Phase::Running);
        let mut asking = JoinSet::new();
        for (index, probe) in
            if is_running { self.probes() } else { Vec::new() }.into_iter().enumerate()
        {
            asking.spawn(async move {
                let problem = match timeout(MAX_CHECK, contain_panic(probe.ask)).await {
                    Ok(answer) => answer.err().map(|error| WithCauses(&*error).to_string()),
                    Err(_) => Some(format!("no answer within {MAX_CHECK:?}")),
                };
                let is_listed = probe.is_always_listed || problem.is_some();
                let Probe { name, route_id, backlog, .. } = probe;
                let check = HealthCheck { name, route_id, problem, backlog };
                (index, is_listed, check)
            });
        }
        let mut answers = asking.join_all().await;
        answers.sort_by_key(|(index, ..)| *index);
        self.note_failures(answers.iter().map(|(.., check)| check));
        let listed = answers.into_iter().filter(|(_, is_listed, _)| *is_listed);
        Health { is_running, checks: listed.map(|(.., check)| check).collect() }
    }

    /// False once one check has failed in every call of [`health`](Self::health) for longer than
    /// [`dead_after`](crate::CamelContextBuilder::dead_after). It answers at once.
    #[must_use]
    pub fn is_live(&self) -> bool {
        self.0
            .failing
            .lock()
            .0
            .values()
            .all(|(first, last)| *last - *first <= self.0.settings.dead_after)
    }

    fn note_failures<'a>(&self, checks: impl Iterator<Item = &'a HealthCheck>) {
        let mut newly_failing = Vec::new();
        let mut recovered = Vec::new();
        let now = Instant::now();
        let mut failing = self.0.failing.lock();
        let before = std::mem::take(&mut failing.0);
        for HealthCheck { name, problem, .. } in checks {
            let Some(problem) = problem else {
                recovered.extend(before.contains_key(name).then_some(name));
                continue;
            };
            let first = before.get(name).map(|(first, _)| *first);
            newly_failing.extend(first.is_none().then_some((name, problem)));
            failing.0.insert(name.clone(), (first.unwrap_or(now), now));
        }
        drop(failing);
        for name in recovered {
            log(LogLevel::Info, None, format_args!("the {name} passes its health check again"));
        }
        for (name, problem) in newly_failing {
            log(LogLevel::Warn, None, format_args!("the {name} fails its health check: {problem}"));
        }
    }

    fn probes(&self) -> Vec<Probe> {
        let mut routes = self.ready_routes();
        routes.retain(|route| route.state() == RouteState::Running);
        let mut others = self.0.registrations.lock().lifecycles.clone();
        others.extend(routes.iter().flat_map(|route| route.lifecycles()[1]).cloned());
        let mut probes: Vec<Probe> = routes.iter().cloned().map(source_probe).collect();

        let mut stores = HashSet::new();
        let mut lifecycles = HashSet::new();
        for store in routes.iter().flat_map(|route| &route.info.stores) {
            let id = match store {
                Store::Keys(repository) => (true, RepositoryId::of(repository)),
                Store::Payloads(repository) => (false, RepositoryId::of(repository)),
            };
            probes.extend(stores.insert(id).then(|| store_probe(store.clone())));
        }
        others.retain(|lifecycle| lifecycles.insert(Arc::as_ptr(lifecycle).addr()));
        probes.extend(others.into_iter().map(lifecycle_probe));
        probes
    }
}

fn source_probe(route: Arc<ReadyRoute>) -> Probe {
    let name = format!("source `{}` of the route `{}`", route.info.source_uri, route.info.route_id);
    let route_id = Some(route.info.route_id.clone());
    let backlog = route.backlog();
    let ask = Box::pin(async move {
        if let Some(problem) = route.source.problem() {
            return Err(problem.into());
        }
        for lifecycle in route.lifecycles()[0] {
            lifecycle.check().await?;
        }
        Ok(())
    });
    Probe { name, route_id, backlog, is_always_listed: true, ask }
}

fn store_probe(store: Store) -> Probe {
    let name = match &store {
        Store::Keys(repository) => format!("idempotent repository `{}`", repository.name()),
        Store::Payloads(repository) => format!("claim-check repository `{}`", repository.name()),
    };
    let ask = Box::pin(async move {
        let answer = match store {
            Store::Keys(repository) => repository.contains(PROBE_KEY).await.map(drop),
            Store::Payloads(repository) => repository.get(PROBE_KEY).await.map(drop),
        };
        match answer {
            Ok(()) | Err(CamelError::RouteError(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    });
    Probe { name, route_id: None, backlog: None, is_always_listed: true, ask }
}

fn lifecycle_probe(lifecycle: Arc<dyn StepLifecycle>) -> Probe {
    let name = format!("lifecycle `{}`", lifecycle.name());
    let ask = Box::pin(async move { lifecycle.check().await });
    Probe { name, route_id: None, backlog: None, is_always_listed: false, ask }
}
