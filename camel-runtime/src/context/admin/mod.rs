//! A read-only HTTP service for operators.

mod prometheus;
mod status;

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use ::http::header::{
    ALLOW, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use ::http::{HeaderValue, Method, Request, Response, StatusCode};
use tokio::sync::Mutex;

use crate::CamelContext;
use crate::engine::task::BoxFuture;

const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";
/// The content security policy: the page loads no other resource, and calls only its own server.
const POLICY: &str = "default-src 'none'; connect-src 'self'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

/// Serves a context's health, its metrics and a page of its routes, as a `tower` service. With axum,
/// mount it as `Router::new().nest_service("/admin", Admin::new(&context))`.
///
/// | Path | Answer |
/// |---|---|
/// | `/` | A page that draws each route, with live counts |
/// | `/live` | 200, or 503 unless [`CamelContext::is_live`] |
/// | `/ready` | 200, or 503 unless [`Health::is_ready`](crate::Health::is_ready) |
/// | `/metrics` | Prometheus text |
///
/// It changes nothing, and shows no message, option of a URI or text of an error. It asks for no
/// credentials.
#[derive(Clone, Debug)]
pub struct Admin {
    context: CamelContext,
    /// Locked while the health check that `/live` started is running, so that only one runs at a
    /// time.
    checking: Arc<Mutex<()>>,
}

impl Admin {
    /// Makes the service. The context keeps counts for it from this call on.
    #[must_use]
    pub fn new(context: &CamelContext) -> Self {
        context.keep_figures();
        Self { context: context.clone(), checking: Arc::default() }
    }

    async fn answer(&self, path: &str) -> Response<String> {
        let verdict =
            |is_good| if is_good { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        match path.trim_matches('/') {
            "" => response(
                StatusCode::OK,
                "text/html; charset=utf-8",
                include_str!("page.html").into(),
            ),
            "live" => {
                self.check_in_background();
                let is_live = self.context.is_live();
                response(verdict(is_live), JSON, serde_json::json!({ "live": is_live }).to_string())
            }
            "ready" => {
                let health = self.context.health().await;
                response(verdict(health.is_ready()), JSON, status::of_health(&health).to_string())
            }
            "metrics" => {
                response(StatusCode::OK, prometheus::CONTENT_TYPE, prometheus::text(&self.context))
            }
            "routes" => {
                response(StatusCode::OK, JSON, status::of_routes(&self.context).to_string())
            }
            _ => response(StatusCode::NOT_FOUND, TEXT, "There is nothing at this path.\n".into()),
        }
    }

    /// Starts a health check without waiting for it. If `/live` waited for a store, it would time
    /// out in an outage, and the orchestrator would kill the process.
    fn check_in_background(&self) {
        if let Ok(turn) = Arc::clone(&self.checking).try_lock_owned() {
            let context = self.context.clone();
            tokio::spawn(async move {
                context.health().await;
                drop(turn);
            });
        }
    }
}

fn response(status: StatusCode, content_type: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = [
        (CONTENT_TYPE, content_type),
        (ALLOW, "GET, HEAD"),
        (CACHE_CONTROL, "no-store"),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

impl<B> tower_service::Service<Request<B>> for Admin {
    type Response = Response<String>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<String>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let admin = self.clone();
        let (head, _) = request.into_parts();
        Box::pin(async move {
            if !matches!(head.method, Method::GET | Method::HEAD) {
                return Ok(response(
                    StatusCode::METHOD_NOT_ALLOWED,
                    TEXT,
                    "This service is read-only.\n".into(),
                ));
            }
            Ok(admin.answer(head.uri.path()).await)
        })
    }
}
