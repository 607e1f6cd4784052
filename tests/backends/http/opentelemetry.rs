//! `link_spans`, with the real tracer.

use std::sync::Arc;

use camel_runtime::prelude::*;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use parking_lot::Mutex;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::layer::SubscriberExt;

use crate::Served;

#[derive(Clone, Debug, Default)]
struct Exported(Arc<Mutex<Vec<SpanData>>>);

impl SpanExporter for Exported {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        self.0.lock().extend(batch);
        Ok(())
    }
}

fn linked() -> CamelContext {
    let link = CamelContext::builder().link_spans(|span, carrier| {
        let w3c = TraceContextPropagator::new();
        if !carrier.is_empty() {
            _ = span.set_parent(w3c.extract(carrier));
        }
        w3c.inject_context(&span.context(), carrier);
    });
    link.build()
}

#[tokio::test]
async fn each_services_span_is_the_child_of_its_callers() {
    let (_other_subscriber, exported) = (support::Logs::capture(), Exported::default());
    let provider = SdkTracerProvider::builder().with_simple_exporter(exported.clone()).build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    let _subscribed = tracing::subscriber::set_default(tracing_subscriber::registry().with(layer));

    let back = Served::on(linked(), [route! { from("http:/back").stop() }]).await;
    let context = linked();
    context.set_property("back", format!("127.0.0.1:{}", back.port));
    let front =
        Served::on(context, [route! { from("http:/front").to("http://{{back}}/back") }]).await;
    let parent = "traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    assert_eq!(front.ask("POST /front", &[parent], "a").await.status, 204);
    for served in [front, back] {
        served.context.stop().await.unwrap();
    }

    let ours = || {
        exported.0.lock().iter().filter(|span| span.name == "exchange").cloned().collect::<Vec<_>>()
    };
    support::servers::eventually("both spans were exported", async || ours().len() == 2).await;
    let mut spans = ours();
    spans.sort_by_key(|span| span.start_time);
    assert!(spans.iter().all(|span| span.span_context.trace_id().to_string() == parent[16..48]));
    assert_eq!(spans[0].parent_span_id.to_string(), "00f067aa0ba902b7");
    assert_eq!(spans[1].parent_span_id, spans[0].span_context.span_id());
}
