//! Which source of a server gets a request.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use ::http::header::ALLOW;
use ::http::request::Parts;
use ::http::{Method, Request, Response, StatusCode};
use async_trait::async_trait;
use parking_lot::RwLock;
use percent_encoding::percent_decode_str;

use super::answer::{Answer, HttpBody, problem, try_later};
use super::receiver::Receiver;
use crate::{BoxError, StepLifecycle, Text};

/// The router panics on a path with more parameters.
const MAX_PARAMETERS: usize = 25;

#[derive(Default)]
pub(super) struct Paths(RwLock<(Vec<Arc<PathEntry>>, Router)>);

type Router = matchit::Router<Vec<Arc<PathEntry>>>;

/// One path and method. It stays registered after its route is removed, so that requests get 503,
/// but then holds no reference to the route.
struct PathEntry {
    path: String,
    method: Option<Method>,
    receiver: RwLock<Option<Arc<Receiver>>>,
}

impl PathEntry {
    fn is_for(&self, receiver: &Receiver) -> bool {
        self.path == receiver.path && self.method == receiver.method
    }

    fn is_served(&self) -> bool {
        self.receiver.read().is_some()
    }
}

pub(super) fn check_path(path: &str) -> Result<(), &'static str> {
    // A request's path is matched as it was sent.
    if !path.bytes().all(|byte| byte.is_ascii_graphic() && !b"?#".contains(&byte)) {
        return Err("a path is written as clients send it: in ASCII, with `%20` for a space");
    }
    if path.matches('{').count() > MAX_PARAMETERS {
        return Err("a path has at most 25 parameters");
    }
    if !path.starts_with('/') || matchit::Router::new().insert(path, ()).is_err() {
        return Err("expected a path such as `/hooks/{name}`");
    }
    Ok(())
}

impl Paths {
    pub(super) fn serve<B: http_body::Body>(
        &self,
        request: Request<B>,
    ) -> impl Future<Output = Result<Response<HttpBody>, Infallible>> + use<B> {
        let (head, body) = request.into_parts();
        let found = self.find(&head);
        async move {
            let answer = match found {
                Ok((receiver, parameters)) => receiver.receive(head, parameters, body).await,
                Err(answer) => *answer,
            };
            Ok(answer.map(HttpBody::new))
        }
    }

    #[allow(clippy::type_complexity)]
    fn find(&self, head: &Parts) -> Result<(Arc<Receiver>, Vec<(Text, Text)>), Box<Answer>> {
        let (all, router) = &*self.0.read();
        let Ok(found) = router.at(head.uri.path()) else {
            // No path is registered until the context has started.
            return Err(if all.is_empty() {
                try_later()
            } else {
                problem(StatusCode::NOT_FOUND, "There is nothing at this path.")
            }
            .into());
        };
        let with = |method| found.value.iter().find(|entry| entry.method.as_ref() == method);
        let for_head = || with(Some(&Method::GET)).filter(|_| with(Some(&Method::HEAD)).is_none());
        let Some(entry) = with(Some(&head.method))
            .or_else(|| for_head().filter(|_| head.method == Method::HEAD))
            .or_else(|| with(None))
        else {
            let mut answer =
                problem(StatusCode::METHOD_NOT_ALLOWED, "This path does not take this method.");
            let allowed: Vec<&str> = found
                .value
                .iter()
                .filter_map(|entry| entry.method.as_ref().map(Method::as_str))
                .chain(for_head().map(|_| "HEAD"))
                .collect();
            answer
                .headers_mut()
                .extend(allowed.join(", ").parse().ok().map(|allowed| (ALLOW, allowed)));
            return Err(answer.into());
        };
        let decode = |(name, value): (&str, &str)| {
            Some((name.into(), percent_decode_str(value).decode_utf8().ok()?.into()))
        };
        let parameters = found.params.iter().map(decode).collect::<Option<_>>();
        Ok((
            entry.receiver.read().clone().ok_or_else(try_later)?,
            parameters.ok_or_else(|| problem(StatusCode::BAD_REQUEST, "The path is not UTF-8."))?,
        ))
    }

    /// Registers a receiver. It replaces any entry of a removed route whose path matches the same
    /// requests.
    pub(super) fn add(&self, receiver: &Arc<Receiver>) -> Result<(), BoxError> {
        let mut held = self.0.write();
        if held.0.iter().any(|old| old.is_for(receiver) && old.is_served()) {
            return Err("another route has this path and method".into());
        }
        let new = Arc::new(PathEntry {
            path: receiver.path.clone(),
            method: receiver.method.clone(),
            receiver: Some(Arc::clone(receiver)).into(),
        });
        let mut by_path = BTreeMap::<&str, Vec<_>>::new();
        for entry in held.0.iter().filter(|old| !old.is_for(receiver)).chain([&new]) {
            by_path.entry(&entry.path).or_default().push(Arc::clone(entry));
        }
        let (served, unserved): (Vec<_>, Vec<_>) =
            by_path.into_iter().partition(|(_, entries)| entries.iter().any(|it| it.is_served()));
        let mut all = Vec::new();
        let mut router = Router::new();
        for (path, entries) in served {
            all.extend(entries.iter().cloned());
            router.insert(path, entries).map_err(
                |_| "another route has a path that matches the same requests; spell the two alike",
            )?;
        }
        for (path, entries) in unserved {
            if router.insert(path, entries.clone()).is_ok() {
                all.extend(entries);
            }
        }
        *held = (all, router);
        Ok(())
    }

    fn unregister(&self, receiver: &Arc<Receiver>) {
        for entry in &self.0.read().0 {
            entry.receiver.write().take_if(|held| Arc::ptr_eq(held, receiver));
        }
    }
}

pub(super) struct Registration {
    pub(super) uri: String,
    pub(super) paths: Arc<Paths>,
    pub(super) receiver: Arc<Receiver>,
}

#[async_trait]
impl StepLifecycle for Registration {
    fn name(&self) -> &str {
        &self.uri
    }

    async fn start(&self) -> Result<(), BoxError> {
        self.paths.add(&self.receiver)
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        self.paths.unregister(&self.receiver);
        Ok(())
    }
}
