//! The HTTP source and sink, on loopback, and `tower`.

mod addresses;
mod admin;
mod bases;
mod content;
mod contract;
mod control;
mod forms;
mod idempotency;
mod limits;
mod opentelemetry;
mod partner;
mod porting;
mod secrets;
mod sink;
mod source;
mod statuses;
mod stubs;
mod to_url;
mod tokens;
mod tower;

use camel_runtime::prelude::*;
use support::servers::{Answer, request};

/// A started context with its own server.
struct Served {
    context: CamelContext,
    port: u16,
}

impl Served {
    async fn route(route: Route) -> Self {
        Self::on(CamelContext::new(), [route]).await
    }

    async fn on(context: CamelContext, routes: impl IntoIterator<Item = Route>) -> Self {
        let server = HttpServer::bind("127.0.0.1:0");
        context.register_connection("http", server.clone()).unwrap();
        for route in routes {
            context.add_route(route).unwrap();
        }
        context.start().await.unwrap();
        Self { context, port: server.local_addr().unwrap().port() }
    }

    /// It is sent whether or not this is awaited.
    fn ask<B: AsRef<[u8]>>(
        &self,
        line: &str,
        headers: &[&str],
        body: B,
    ) -> impl Future<Output = Answer> + use<B> {
        let asking = tokio::spawn(request(self.port, line, headers, body.as_ref()));
        async { asking.await.unwrap().unwrap() }
    }

    async fn status(&self, line: &str, body: &str) -> u16 {
        self.ask(line, &[], body).await.status
    }

    fn received(&self, mock: &str) -> Vec<Message> {
        self.context.mock(mock).received()
    }
}
