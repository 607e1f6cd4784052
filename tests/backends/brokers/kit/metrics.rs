//! What a source reports reaches the health check, the recorder and the admin service.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::http::Request;
use camel_runtime::backend::{Ability, SourceMonitor};
use camel_runtime::prelude::*;
use camel_runtime::{Admin, Intake, Setup, Source};
use support::{Logs, Series};
use tokio::time::{Instant, sleep};
use tower::ServiceExt;

#[derive(Default, Clone)]
struct Reporting(Arc<OnceLock<SourceMonitor>>);

impl Source for Reporting {
    fn uri(&self) -> String {
        "reporting".into()
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        self.0.get_or_init(|| setup.monitor());
        Ok(())
    }

    async fn run(&self, _: Intake) -> Result<(), BoxError> {
        std::future::pending().await
    }
}

async fn start(context: &CamelContext) -> SourceMonitor {
    let source = Reporting::default();
    context.add_route(route! { from(source.clone()).route_id("orders").stop() }).unwrap();
    context.start().await.unwrap();
    source.0.get().unwrap().clone()
}

#[tokio::test(start_paused = true)]
async fn the_gauges_follow_a_source_that_has_stalled_and_are_unknown_once_it_stops() {
    let series = Series::default();
    let _recording = metrics::set_default_local_recorder(&series);
    let context = CamelContext::new();
    let monitor = start(&context).await;
    let gauges = || {
        ["depth orders", "lag orders a-0", "lag orders a-1", "oldest_unsettled_seconds orders"]
            .map(|name| series.gauge(&format!("camel_source_{name}")))
    };
    monitor.set_depth(Some(7));
    monitor.set_lag([("a-0".into(), 3), ("a-1".into(), 0)].into());
    let stuck = monitor.unsettled_since(Instant::now());
    sleep(Duration::from_millis(60_500)).await;
    let _younger = monitor.unsettled_since(Instant::now() - Duration::from_millis(500));
    assert_eq!(gauges(), ["7", "3", "0", "60"]);

    drop(stuck);
    monitor.set_lag([("a-1".into(), 5)].into());
    sleep(Duration::from_secs(1)).await;
    assert_eq!(gauges(), ["7", "NaN", "5", "1"]);
    context.suspend_route("orders").await.unwrap();
    assert_eq!(gauges(), ["NaN"; 4]);
}

#[tokio::test(start_paused = true)]
async fn the_admin_service_serves_the_backlog_of_a_running_source() {
    let context = CamelContext::new();
    let admin = Admin::new(&context);
    let monitor = start(&context).await;
    let served = async || {
        let request = Request::get("/metrics").body(Body::empty()).unwrap();
        let body = Body::new(admin.clone().oneshot(request).await.unwrap().into_body());
        let text = String::from_utf8(to_bytes(body, 1 << 20).await.unwrap().into()).unwrap();
        text.lines().filter(|line| line.starts_with("camel_source")).collect::<Vec<_>>().join("\n")
    };
    monitor.set_depth(Some(7));
    monitor.set_lag([("a-0".into(), 3)].into());
    let _stuck = monitor.unsettled_since(Instant::now());
    sleep(Duration::from_secs(90)).await;
    assert_eq!(
        served().await,
        "camel_source_depth{route=\"orders\"} 7\n\
         camel_source_lag{route=\"orders\",partition=\"a-0\"} 3\n\
         camel_source_oldest_unsettled_seconds{route=\"orders\"} 90"
    );
    context.suspend_route("orders").await.unwrap();
    assert_eq!(served().await, "");
}

#[tokio::test(start_paused = true)]
async fn a_problem_is_logged_once_and_lasts_until_it_is_withdrawn_or_the_route_stops() {
    let (context, logs) = (CamelContext::new(), Logs::capture());
    let monitor = start(&context).await;
    let problem = async || context.health().await.checks.remove(0).problem;
    monitor.failed(Ability::Receive, "no leader");
    monitor.failed(Ability::Receive, "still no leader");
    monitor.failed(Ability::Acknowledge, "no right");
    assert_eq!(logs.lines_with("the source cannot").len(), 2);
    assert_eq!(
        problem().await.unwrap(),
        "cannot receive: still no leader; cannot acknowledge: no right"
    );
    monitor.recovered(Ability::Receive);
    assert_eq!(problem().await.unwrap(), "cannot acknowledge: no right");
    context.suspend_route("orders").await.unwrap();
    context.resume_route("orders").await.unwrap();
    assert_eq!(problem().await, None);
}
