//! A context's figures in Prometheus's text format. They need no recorder, so a program is free to
//! install its own.

use std::fmt::{Display, Write as _};

use crate::setup::Address;
use crate::telemetry::meter::Count;
use crate::telemetry::meter::catalogue::{
    DURATION, IN_FLIGHT, INCIDENTS, Metric, QUEUE_DEPTH, SOURCE_AGE, SOURCE_DEPTH, SOURCE_LAG,
};
use crate::telemetry::meter::figures::BOUNDS;
use crate::{Backlog, CamelContext};

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) fn text(context: &CamelContext) -> String {
    let ready = context.ready_routes();
    let mut page = Page::default();
    let routes = || {
        ready.iter().filter_map(|route| {
            Some((
                route,
                ("route", route.info.route_id.as_str()),
                route.activity().meter.figures.get()?,
            ))
        })
    };
    for count in Count::ALL {
        page.begin(count.metric(), "counter");
        for (_, label, figures) in routes() {
            let labels: Vec<_> =
                [label].into_iter().chain(Some("outcome").zip(count.outcome())).collect();
            page.sample("", &labels, figures.total(count));
        }
    }
    page.begin(IN_FLIGHT, "gauge");
    for (_, label, figures) in routes() {
        page.sample("", &[label], figures.in_flight());
    }
    page.begin(QUEUE_DEPTH, "gauge");
    for (route, label, _) in
        routes().filter(|(route, ..)| matches!(route.info.source, Address::Seda(_)))
    {
        page.sample("", &[label], route.activity().backlog());
    }
    let backlogs: Vec<_> =
        routes().filter_map(|(route, label, _)| Some((label, route.backlog()?))).collect();
    page.backlogs(&backlogs);
    page.begin(DURATION, "histogram");
    for (_, label, figures) in routes() {
        let buckets @ [.., count] = figures.cumulative_buckets();
        let bounds = BOUNDS.iter().map(f64::to_string).chain(["+Inf".to_owned()]);
        for (bound, so_far) in bounds.zip(buckets) {
            page.sample("_bucket", &[label, ("le", &bound)], so_far);
        }
        page.sample("_sum", &[label], figures.time_spent().as_secs_f64());
        page.sample("_count", &[label], count);
    }
    page.begin(INCIDENTS, "counter");
    for (kind, count) in context.incidents().by_kind() {
        page.sample("", &[("kind", kind)], count);
    }
    page.text
}

#[derive(Default)]
struct Page {
    text: String,
    name: &'static str,
}

impl Page {
    fn backlogs(&mut self, backlogs: &[((&str, &str), Backlog)]) {
        self.begin(SOURCE_DEPTH, "gauge");
        for (label, backlog) in backlogs {
            if let Some(depth) = backlog.depth {
                self.sample("", &[*label], depth);
            }
        }
        self.begin(SOURCE_LAG, "gauge");
        for (label, backlog) in backlogs {
            for (partition, lag) in &backlog.lag {
                self.sample("", &[*label, ("partition", partition)], lag);
            }
        }
        self.begin(SOURCE_AGE, "gauge");
        for (label, backlog) in backlogs {
            self.sample("", &[*label], backlog.oldest_unsettled.as_secs_f64());
        }
    }

    fn begin(&mut self, Metric { name, help }: Metric, kind: &str) {
        if std::mem::replace(&mut self.name, name) != name {
            _ = writeln!(self.text, "# HELP {name} {help}\n# TYPE {name} {kind}");
        }
    }

    fn sample(&mut self, suffix: &str, labels: &[(&str, &str)], value: impl Display) {
        let pair = |(name, text): &(&str, &str)| {
            format!(
                "{name}=\"{}\"",
                text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
            )
        };
        let labels: Vec<String> = labels.iter().map(pair).collect();
        _ = writeln!(self.text, "{}{suffix}{{{}}} {value}", self.name, labels.join(","));
    }
}
