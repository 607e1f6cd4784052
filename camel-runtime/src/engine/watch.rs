//! The span, the log fields and the measurements of one exchange in one route.

use std::future::poll_fn;
use std::ops::DerefMut;
use std::pin::Pin;
use std::sync::Arc;

use tokio::time::Instant;
use tracing::field::Empty;
use tracing::{Level, Span};

use crate::Exchange;
use crate::engine::task::catch_panic;
use crate::exchange::TraceContext;
use crate::setup::{Resources, RouteInfo, SpanLink};
use crate::telemetry::log_fields::{FieldValues, LogFields};
use crate::telemetry::meter::{Count, Listeners, Meter};

/// The `tracing` target of spans. It differs from that of the logs, so that a filter can turn off
/// the spans alone.
const TARGET: &str = "camel_runtime::exchange";

pub(crate) struct Observer {
    meter: Arc<Meter>,
    link: Option<SpanLink>,
    pub(crate) log_fields: Option<Box<LogFields>>,
}

/// Times and traces one exchange, and is empty if there are no metrics, spans or log fields. An
/// exchange that is dropped before [`Watch::end`] counts as failed.
pub(crate) struct Watch<'a>(Option<Box<Watching<'a>>>);

struct Watching<'a> {
    span: Span,
    fields: Option<FieldValues>,
    /// The listeners that were told of the exchange's start. Only they are told of its end.
    listeners: Listeners<'a>,
    began: Instant,
    outcome: Count,
}

#[inline]
fn is_traced() -> bool {
    tracing::span_enabled!(target: TARGET, Level::INFO)
}

impl Observer {
    pub(crate) fn new(info: &RouteInfo, resources: &Resources) -> Self {
        Self {
            meter: Arc::clone(&info.activity.meter),
            link: resources.span_link.clone(),
            log_fields: None,
        }
    }

    #[inline]
    pub(super) fn is_enabled(&self) -> bool {
        self.meter.is_on() || self.log_fields.is_some() || is_traced()
    }

    #[inline]
    pub(super) fn watch(&self, exchange: &mut Exchange) -> Watch<'_> {
        Watch(self.is_enabled().then(|| Watching::begin(self.span(exchange), self, exchange)))
    }

    /// Watches a `direct:` call. The exchange keeps its trace, and the span nests in the caller's.
    pub(super) fn watch_nested(&self, exchange: &Exchange) -> Watch<'_> {
        let span = self.new_span(exchange);
        span.record("trace_id", exchange.trace().map(|trace| trace.trace_id()));
        Watch(Some(Watching::begin(span, self, exchange)))
    }

    pub(super) fn read_fields(&self, exchange: &Exchange) -> Option<FieldValues> {
        self.log_fields.as_ref().map(|fields| fields.read(exchange))
    }

    fn new_span(&self, exchange: &Exchange) -> Span {
        tracing::info_span!(
            target: TARGET,
            "exchange",
            route = self.meter.route_id.as_str(),
            id = %exchange.id(),
            trace_id = Empty,
            outcome = Empty,
        )
    }

    /// Makes the exchange's span, and gives the exchange the trace context that its sinks will
    /// send.
    #[inline(never)]
    pub(crate) fn span(&self, exchange: &mut Exchange) -> Span {
        if !is_traced() {
            return Span::none();
        }
        let span = self.new_span(exchange);
        let received = exchange.trace().cloned();
        let received =
            received.or_else(|| TraceContext::from_headers(&exchange.input.headers).map(Arc::new));
        let linked = self.link.as_ref().and_then(|link| {
            let mut carrier = received.as_ref().map(|trace| trace.to_carrier()).unwrap_or_default();
            catch_panic(|| link.0(&span, &mut carrier)).ok()?;
            TraceContext::from_carrier(&carrier).map(Arc::new)
        });
        let trace = linked.or(received).unwrap_or_else(|| Arc::new(TraceContext::root()));
        span.record("trace_id", trace.trace_id());
        exchange.set_trace(trace);
        span
    }
}

impl<'a> Watching<'a> {
    #[inline(never)]
    #[allow(clippy::unnecessary_box_returns, reason = "the allocation must stay out of the caller")]
    fn begin(span: Span, observer: &'a Observer, exchange: &Exchange) -> Box<Self> {
        let fields = observer.log_fields.as_ref().map(|it| span.in_scope(|| it.read(exchange)));
        let listeners = observer.meter.listeners();
        listeners.iter().flatten().for_each(|listener| listener.exchange_began());
        Box::new(Self { span, fields, listeners, began: Instant::now(), outcome: Count::Failed })
    }

    #[inline(never)]
    fn enter(&self) -> impl Sized {
        let span = self.span.enter();
        // A tuple drops its items in order, so the inner span is left first.
        (self.fields.as_ref().map(FieldValues::enter), span)
    }
}

impl Watch<'_> {
    #[inline]
    pub(super) fn in_span<T>(&self, work: impl FnOnce() -> T) -> T {
        let _entered = self.0.as_ref().map(|watching| watching.enter());
        work()
    }

    #[inline]
    pub(super) fn around<T>(
        &self,
        mut future: Pin<impl DerefMut<Target: Future<Output = T>>>,
    ) -> impl Future<Output = T> {
        poll_fn(move |context| self.in_span(|| future.as_mut().poll(context)))
    }

    #[inline]
    pub(super) fn end(self, has_failed: bool, was_handled: bool) {
        if let Some(mut watching) = self.0.filter(|_| !has_failed) {
            watching.outcome = if was_handled { Count::Handled } else { Count::Succeeded };
        }
    }
}

impl Drop for Watching<'_> {
    fn drop(&mut self) {
        self.span.record("outcome", self.outcome.outcome());
        let took = self.began.elapsed();
        for listener in self.listeners.iter().flatten() {
            listener.count(self.outcome);
            listener.exchange_ended(took);
        }
    }
}
