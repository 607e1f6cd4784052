//! A server for sinks to call, which gives the answers that a test has scripted.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::{HeaderMap, Response};
use camel_runtime::prelude::*;
use parking_lot::Mutex;

#[derive(Clone)]
pub struct Call {
    pub line: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Call {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}

pub type Scripted = Response<Vec<u8>>;

/// Each header is `name: value`.
pub fn answer(status: u16, headers: &[&str], body: impl AsRef<[u8]>) -> Scripted {
    let headers = headers.iter().map(|header| header.split_once(": ").unwrap());
    let head = headers
        .fold(Response::builder().status(status), |all, (name, value)| all.header(name, value));
    head.body(body.as_ref().to_vec()).unwrap()
}

pub struct Partner {
    pub address: std::net::SocketAddr,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Partner {
    /// It gives the answers in turn, and the last one from then on.
    pub async fn answering(answers: impl Into<Vec<Scripted>>) -> Self {
        let answers: Vec<Scripted> = answers.into();
        Self::deciding(move |calls| answers[calls.len().min(answers.len()) - 1].clone()).await
    }

    /// `decide` gets the calls so far, and answers the last.
    pub async fn deciding(decide: impl Fn(&[Call]) -> Scripted + Send + Sync + 'static) -> Self {
        let decide = Arc::new(decide);
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let partner = Self { address: listener.local_addr().unwrap(), calls: Arc::default() };
        let calls = Arc::clone(&partner.calls);
        let respond = async move |request: Request| {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, 1 << 20).await.unwrap().to_vec();
            let mut calls = calls.lock();
            calls.push(Call {
                line: format!("{} {}", head.method, head.uri),
                headers: head.headers,
                body,
            });
            decide(&calls).map(axum::body::Body::from)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(respond)).into_future());
        partner
    }

    /// A context in which `{{host}}` is this server, and `{{api}}` is its path `/v1`.
    pub fn context(&self) -> CamelContext {
        let context = CamelContext::new();
        context.set_property("host", self.address);
        context.set_property("api", self.url("/v1"));
        context
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().clone()
    }

    pub fn lines(&self) -> Vec<String> {
        self.calls().into_iter().map(|call| call.line).collect()
    }
}
