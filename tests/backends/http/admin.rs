//! The admin service, mounted in axum.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use camel_runtime::Admin;
use camel_runtime::prelude::*;
use parking_lot::Mutex;
use support::servers::{Answer, eventually, page_after, request};
use support::{Fault, Faulty, Running, or_skip, with_id};
use tokio::net::TcpListener;

const MARKUP: &str = "<img src=x onerror=alert(1)>\"\\";

type Keys = Arc<Faulty<MemoryIdempotentRepository>>;

async fn shop() -> (Arc<Running>, Keys, Router) {
    let (context, keys) = (
        CamelContext::builder().dead_after(Duration::ZERO).build(),
        Faulty::over(MemoryIdempotentRepository::new()),
    );
    let app = Router::new().nest_service("/admin", Admin::new(&context));
    context.set_property("log", "secret-property");
    let routes = [
        route! {
            from("direct:in").route_id("orders").dead_letter("log:{{log:secret-default}}")
                .idempotent_consumer(header("id"), repository = keys) {
                    .choice() {
                        .when("${body} == 'secret-literal'") { .fail("secret-error") }
                        .otherwise() { .to("seda:packing?size=12345") }
                    }
                }
        },
        route! { from("seda:packing").route_id(MARKUP).to("mock:out") },
    ];
    let running = Running::on(context, routes).await;
    running.suspend_route(MARKUP).await.unwrap();
    for (id, body) in [(1, "secret-body"), (1, "secret-body"), (2, "secret-literal")] {
        running.send(with_id(id, body)).await.unwrap();
    }
    (Arc::new(running), keys, app)
}

async fn serve(app: Router) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(axum::serve(listener, app).into_future());
    port
}

async fn ask(port: u16, line: &str) -> Answer {
    let answer = request(port, line, &[], b"").await.unwrap();
    assert!(!answer.body.contains("secret") && !answer.body.contains("size="), "{}", answer.body);
    answer
}

#[tokio::test]
async fn the_probes_follow_a_store_and_do_not_quote_its_error() {
    let (running, keys, app) = shop().await;
    let port = serve(app).await;
    assert_eq!(
        (ask(port, "GET /admin/ready").await.status, ask(port, "GET /admin/live").await.status),
        (200, 200)
    );

    keys.fail("contains", Fault::Outage, usize::MAX);
    eventually("liveness failed", async || ask(port, "GET /admin/live").await.status == 503).await;
    let ready = ask(port, "GET /admin/ready").await;
    assert_eq!(ready.status, 503);
    assert!(ready.body.contains(r#""suspended":["<img"#), "{}", ready.body);
    assert!(
        ready.body.contains(r#"`faulty`","route":null,"up":false"#)
            && !ready.body.contains("is down"),
        "{}",
        ready.body
    );

    keys.fail("contains", Fault::Outage, 0);
    assert_eq!(ask(port, "GET /admin/ready").await.status, 200);
    running.stop().await.unwrap();
    assert_eq!(
        (ask(port, "GET /admin/ready").await.status, ask(port, "GET /admin/live").await.status),
        (503, 200)
    );
}

#[tokio::test]
async fn it_only_reads() {
    let port = serve(shop().await.2).await;
    for (line, status) in [
        ("GET /admin", 200),
        ("HEAD /admin/", 200),
        ("GET /admin/routes", 200),
        ("GET /admin/other", 404),
        ("POST /admin/ready", 405),
        ("DELETE /admin/routes", 405),
    ] {
        assert_eq!(ask(port, line).await.status, status, "{line}");
    }
}

#[tokio::test]
async fn the_path_of_a_webhook_is_not_shown() {
    let (running, _, app) = shop().await;
    let route = route! { from("direct:hook").to("http://127.0.0.1:9/hooks/secret-path") };
    running.start_route(route).await.unwrap();
    let routes = ask(serve(app).await, "GET /admin/routes").await.body;
    assert!(routes.contains(r#"["http://127.0.0.1:9"]"#), "{routes}");
}

#[tokio::test]
async fn the_metrics_are_in_the_format_of_prometheus() {
    let (running, _, app) = shop().await;
    running.start_route(route! { from("direct:late").route_id("late") }).await.unwrap();
    let answer = ask(serve(app).await, "GET /admin/metrics").await;
    assert_eq!(answer.header("content-type"), Some("text/plain; version=0.0.4; charset=utf-8"));
    for line in [
        "# TYPE camel_exchanges_total counter",
        r#"camel_exchanges_total{route="orders",outcome="succeeded"} 2"#,
        r#"camel_exchanges_total{route="orders",outcome="handled"} 1"#,
        r#"camel_exchanges_total{route="late",outcome="failed"} 0"#,
        r#"camel_duplicates_total{route="orders"} 1"#,
        r#"camel_dead_letters_total{route="orders"} 1"#,
        r#"camel_exchanges_in_flight{route="orders"} 0"#,
        r#"camel_queue_depth{route="<img src=x onerror=alert(1)>\"\\"} 1"#,
        r#"camel_exchange_duration_seconds_bucket{route="orders",le="60"} 3"#,
        r#"camel_exchange_duration_seconds_bucket{route="orders",le="+Inf"} 3"#,
        r#"camel_exchange_duration_seconds_count{route="orders"} 3"#,
        r#"camel_incidents_total{kind="lost_leases"} 0"#,
    ] {
        assert_eq!(
            answer.body.lines().filter(|given| *given == line).count(),
            1,
            "{line}\n{}",
            answer.body
        );
    }
}

#[tokio::test]
async fn in_a_browser_the_page_draws_the_routes_and_its_counts_move() {
    let (running, keys, app) = shop().await;
    let asked = Arc::<Mutex<Vec<String>>>::default();
    let paths = asked.clone();
    // What happens here comes after the page's first look, so only a page that goes on asking shows it.
    let meddle = from_fn(move |request: Request, next: Next| {
        let (running, keys, path) =
            (running.clone(), keys.clone(), request.uri().path().to_owned());
        paths.lock().push(path.clone());
        let is_second_look = path == "/admin/routes"
            && paths.lock().iter().filter(|seen| **seen == path).count() == 2;
        async move {
            if is_second_look {
                running.send(with_id(3, "secret-body")).await.unwrap();
                keys.fail("contains", Fault::Outage, usize::MAX);
            }
            next.run(request).await
        }
    });
    let port = serve(app.layer(meddle)).await;
    let page = or_skip!(
        page_after(Duration::from_secs(8), &format!("http://127.0.0.1:{port}/admin")).await
    );

    for part in [
        r#"class="bad">not ready</span>"#,
        "idempotent repository “faulty” is down",
        "<h2>orders</h2>",
        "<dt>succeeded</dt><dd>3</dd>",
        r#"<dt>dead letters</dt><dd class="bad">1</dd>"#,
        "<dt>queued</dt><dd>2</dd>",
        r#"<div class="suspended">suspended</div>"#,
        "<h3>On failure</h3><ol><li class=\"deadletter\"",
        "dead_letter<code>log:{{log}}</code>",
        ">otherwise<small>admin.rs:",
        "</small><ol><li class=\"send\"",
        "<h2>&lt;img src=x onerror=alert(1)&gt;",
    ] {
        assert!(page.contains(part), "{part}\n{page}");
    }
    assert!(!page.contains("secret") && !page.contains("<img") && !page.contains("://"), "{page}");
    assert!(
        asked
            .lock()
            .iter()
            .all(|path| ["/admin", "/admin/routes", "/admin/ready"].contains(&path.as_str()))
    );
}
