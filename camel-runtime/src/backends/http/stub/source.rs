//! The client before a stubbed source.

use std::collections::HashMap;
use std::sync::Arc;

use ::http::{Method, Request};
use http_body_util::{BodyExt, Full};
use parking_lot::Mutex;

use super::super::content::body_of;
use super::super::paths::Paths;
use super::super::receiver::Receiver;
use super::{HttpAnswer, on_the_wire};
use crate::{CamelError, Intake, Message, Text, Value};

/// The receiver of each stubbed `http:` source of a context, by the id of its route.
#[derive(Default)]
pub(crate) struct StubbedSources(Mutex<HashMap<String, Arc<Receiver>>>);

impl StubbedSources {
    pub(in super::super) fn add(&self, route_id: &str, receiver: Arc<Receiver>) {
        self.0.lock().insert(route_id.to_owned(), receiver);
    }

    /// Serves a request as a server would that has only these routes.
    pub(crate) async fn request(
        &self,
        routes: Vec<(Text, Intake)>,
        method: &str,
        path: &str,
        message: Message,
    ) -> Result<HttpAnswer, CamelError> {
        let paths = self.paths_of(routes)?;
        let (headers, body) = on_the_wire(&message.headers, &message.body).await?;
        let request = Request::builder().method(method).uri(path).body(Full::new(body));
        let mut request = request.map_err(|error| {
            CamelError::configuration(format!("this is not an HTTP request: {error}"))
        })?;
        *request.headers_mut() = headers;
        let has_body = request.method() != Method::HEAD;

        let Ok(response) = paths.serve(request).await;
        let (head, body) = response.into_parts();
        let mut answer = HttpAnswer::new(head.status.as_u16());
        for (name, value) in &head.headers {
            let value = value.to_str().map_or_else(|_| value.as_bytes().into(), Value::from);
            answer.headers.append(name.as_str(), value);
        }
        if has_body {
            let body = body.collect().await.map_err(CamelError::from_processor)?;
            answer.body = body_of(body.to_bytes().into());
        }
        Ok(answer)
    }

    fn paths_of(&self, routes: Vec<(Text, Intake)>) -> Result<Paths, CamelError> {
        let paths = Paths::default();
        for (route_id, intake) in routes {
            let receiver = self.0.lock().get(route_id.as_str()).cloned().ok_or_else(|| {
                CamelError::configuration(
                    "`request` needs the stub of an `http:` source whose placeholders are set",
                )
            })?;
            // After the first request the intake is already set, to the same route.
            _ = receiver.intake.set(intake);
            paths.add(&receiver).map_err(|error| CamelError::configuration(error.to_string()))?;
        }
        Ok(paths)
    }
}
