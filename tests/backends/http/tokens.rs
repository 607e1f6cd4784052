//! Bearer tokens that an `HttpClient` fetches.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use camel_runtime::prelude::*;
use camel_runtime::{ErrorClass, HttpClient, OidcClient};
use support::{Logs, Running};
use tokio::sync::Semaphore;

use crate::partner::{Partner, answer};

const LIFETIME: Duration = Duration::from_secs(1000);

/// A callback that gives the tokens `t1`, `t2` and so on, each once it has a permit.
struct Issuer {
    calls: AtomicUsize,
    permits: Semaphore,
    /// The calls that fail.
    failing: &'static [usize],
}

impl Issuer {
    fn new(permits: usize, failing: &'static [usize]) -> Arc<Self> {
        Arc::new(Self { calls: 0.into(), permits: Semaphore::new(permits), failing })
    }

    fn add_to(self: &Arc<Self>, client: HttpClient, base: String) -> HttpClient {
        let issuer = Arc::clone(self);
        client.token_from(base, move || Arc::clone(&issuer).issue())
    }

    async fn issue(self: Arc<Self>) -> Result<(String, SystemTime), BoxError> {
        let call = self.calls.fetch_add(1, SeqCst) + 1;
        self.permits.acquire().await?.forget();
        if self.failing.contains(&call) {
            return Err("closed".into());
        }
        Ok((format!("t{call}"), SystemTime::now() + LIFETIME))
    }

    /// Lets the tasks that have been spawned run until each waits.
    async fn until_called(&self, times: usize) {
        while self.calls.load(SeqCst) < times {
            tokio::task::yield_now().await;
        }
        for _ in 0..20 {
            tokio::task::yield_now().await;
        }
    }
}

async fn start(partner: &Partner, client: HttpClient) -> Running {
    let context = partner.context();
    context.register_connection("partner", client).unwrap();
    let route = route! { from("direct:in").to("http://{{host}}/v1/a?connection=partner") };
    Running::on(context, [route]).await
}

async fn start_with(partner: &Partner, issuer: &Arc<Issuer>) -> Running {
    start(partner, issuer.add_to(HttpClient::new(), partner.url("/v1"))).await
}

fn tokens(partner: &Partner) -> Vec<String> {
    let token = |header: Option<&str>| header.unwrap_or("none").replace("Bearer ", "");
    partner.calls().iter().map(|call| token(call.header("authorization"))).collect()
}

/// Time is paused only for this, or it would also jump while a request is on the wire.
async fn skip(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

#[tokio::test]
async fn requests_that_wait_together_share_one_fetch_and_its_failure() {
    let _quiet = Logs::capture();
    let partner = Partner::answering([answer(200, &[], "")]).await;
    let issuer = Issuer::new(0, &[1]);
    let running = start_with(&partner, &issuer).await;
    for (fetch, class) in [(1, Some(ErrorClass::Outage)), (2, None)] {
        let sends: Vec<_> = (0..5).map(|_| running.spawn(Message::new("a"))).collect();
        issuer.until_called(fetch).await;
        issuer.permits.add_permits(1);
        for send in sends {
            assert_eq!(send.await.unwrap().err().map(|error| error.class()), class);
        }
        assert_eq!(issuer.calls.load(SeqCst), fetch);
    }
    assert_eq!(tokens(&partner), ["t2"; 5]);
}

#[tokio::test]
async fn a_fetch_that_is_cancelled_is_taken_over() {
    let _quiet = Logs::capture();
    let partner = Partner::answering([answer(200, &[], "")]).await;
    let issuer = Issuer::new(0, &[]);
    let running = start_with(&partner, &issuer).await;
    let first = running.spawn(Message::new("a"));
    let second = running.spawn(Message::new("b"));
    issuer.until_called(1).await;
    first.abort();
    issuer.until_called(2).await;
    issuer.permits.add_permits(1);
    second.await.unwrap().unwrap();
    assert_eq!(tokens(&partner), ["t2"]);
}

#[tokio::test]
async fn a_request_waits_for_anothers_fetch_no_longer_than_its_own_timeout() {
    let _quiet = Logs::capture();
    let partner = Partner::answering([answer(200, &[], "")]).await;
    let issuer = Issuer::new(0, &[]);
    let context = partner.context();
    context.set_property("t", "50ms");
    context
        .register_connection("partner", issuer.add_to(HttpClient::new(), partner.url("/v1")))
        .unwrap();
    let route = route! {
        from("direct:in")
            .filter("${body} == 'hasty'") { .to_url("{{api}}/a", connection = "partner", timeout = "{{t}}") }
            .to_url("{{api}}/b", connection = "partner")
    };
    let running = Running::on(context, [route]).await;
    let patient = running.spawn(Message::new("patient"));
    issuer.until_called(1).await;
    let error = running.send(Message::new("hasty")).await.unwrap_err();
    assert_eq!(error.class(), ErrorClass::Outage);
    assert!(error.with_causes().to_string().contains("within 50ms"), "{error}");
    issuer.permits.add_permits(1);
    patient.await.unwrap().unwrap();
}

#[tokio::test]
async fn fetching_tokens_uses_up_none_of_the_time_for_redirects() {
    let redirect = answer(307, &["location: /v1/b"], "");
    let partner = Partner::answering([answer(401, &[], ""), redirect, answer(200, &[], "")]).await;
    let issuer = Issuer::new(0, &[]);
    let context = partner.context();
    context
        .register_connection("partner", issuer.add_to(HttpClient::new(), partner.url("/v1")))
        .unwrap();
    let route = route! {
        from("direct:in").to_url("{{api}}/a", connection = "partner", follow_redirects = true, timeout = "100s")
    };
    let running = Running::on(context, [route]).await;
    let sending = running.spawn(Message::new("a"));
    for fetch in 1..=2 {
        issuer.until_called(fetch).await;
        skip(Duration::from_mins(1)).await;
        issuer.permits.add_permits(1);
    }
    sending.await.unwrap().unwrap();
    assert_eq!(tokens(&partner), ["t1", "t2", "t2"]);
}

#[tokio::test]
async fn a_token_is_replaced_before_it_expires_and_serves_until_then() {
    let logs = Logs::capture();
    let partner = Partner::answering([answer(200, &[], "")]).await;
    let issuer = Issuer::new(2, &[2]);
    let running = start_with(&partner, &issuer).await;
    // The second fetch is due at 800 seconds. It fails at 810, so the third is due at 905.
    for seconds in [0, 700, 110, 10] {
        skip(Duration::from_secs(seconds)).await;
        running.send(Message::new("a")).await.unwrap();
    }
    assert_eq!((issuer.calls.load(SeqCst), logs.lines_with("closed").len()), (2, 1));

    skip(Duration::from_secs(90)).await;
    let fetching = running.spawn(Message::new("a"));
    issuer.until_called(3).await;
    running.send(Message::new("a")).await.unwrap();
    issuer.permits.add_permits(1);
    fetching.await.unwrap().unwrap();
    assert_eq!(tokens(&partner), ["t1", "t1", "t1", "t1", "t1", "t3"]);
}

#[tokio::test]
async fn a_401_is_repeated_once_and_many_of_them_fetch_one_token() {
    let _quiet = Logs::capture();
    let partner = Partner::answering([answer(401, &[], "")]).await;
    let running = start_with(&partner, &Issuer::new(9, &[])).await;
    let error = running.send(Message::new("a")).await.unwrap_err();
    assert_eq!(error.find::<HttpError>().unwrap().status, 401);
    assert_eq!(tokens(&partner), ["t1", "t2"]);

    let partner = Partner::deciding(|calls| {
        let is_old = calls.last().unwrap().header("authorization") == Some("Bearer t1");
        answer(if is_old { 401 } else { 200 }, &[], "")
    })
    .await;
    let issuer = Issuer::new(9, &[]);
    let running = start_with(&partner, &issuer).await;
    for send in (0..5).map(|_| running.spawn(Message::new("a"))).collect::<Vec<_>>() {
        send.await.unwrap().unwrap();
    }
    assert_eq!(issuer.calls.load(SeqCst), 2);
}

#[tokio::test]
async fn a_token_goes_only_under_its_own_base() {
    let partner = Partner::answering([
        answer(307, &["location: /v1/inner/a"], ""),
        answer(307, &["location: /v10"], ""),
        answer(401, &[], ""),
    ])
    .await;
    let client = Issuer::new(1, &[])
        .add_to(HttpClient::new(), partner.url("/v1"))
        .token_from(partner.url("/v1/inner"), async || {
            Ok(("inner".to_owned(), SystemTime::now() + LIFETIME))
        });
    let context = partner.context();
    context.register_connection("partner", client).unwrap();
    let route = route! { from("direct:in").to_url("http://{{host}}/v1/a", connection = "partner", follow_redirects = true) };
    Running::on(context, [route]).await.send(Message::new("a")).await.unwrap_err();
    assert_eq!(tokens(&partner), ["t1", "inner", "none"]);
}

#[tokio::test]
async fn start_refuses_a_connection_whose_tokens_are_for_another_base() {
    let context = CamelContext::new();
    context.set_property("api", "http://127.0.0.1/v1");
    let client = Issuer::new(0, &[]).add_to(HttpClient::new(), "http://127.0.0.1/v2".into());
    context.register_connection("partner", client).unwrap();
    context
        .add_route(route! { from("direct:in").to_url("{{api}}/a", connection = "partner") })
        .unwrap();
    let fault = context.start().await.unwrap_err().to_string();
    assert!(fault.contains("other base URLs"), "{fault}");
}

#[tokio::test]
async fn no_token_is_an_outage_whose_error_shows_no_secret() {
    let logs = Logs::capture();
    let partner = Partner::answering([answer(200, &[], "")]).await;
    let provider = Partner::answering([
        answer(401, &[], r#"{"error": "invalid_client", "error_description": "not hush"}"#),
        answer(200, &[], r#"{"access_token": "hush\n"}"#),
        answer(307, &[&format!("location: {}", partner.url("/"))], ""),
    ])
    .await;
    let login = OidcClient::new(provider.url("/hush"), "shop", "hush");
    let running = start(&partner, HttpClient::new().oidc(partner.url(""), login)).await;
    for said in ["invalid_client", "control character", "307"] {
        let error = running.send(Message::new("a")).await.unwrap_err();
        let shown = format!("{error:?} {}", logs.text());
        assert_eq!(error.class(), ErrorClass::Outage);
        assert!(shown.contains(said) && !shown.contains("hush"), "{shown}");
    }
    assert!(partner.calls().is_empty());
}

#[tokio::test]
async fn a_token_is_fetched_through_the_connections_proxy() {
    let proxy = Partner::answering([answer(200, &[], r#"{"access_token": "t"}"#)]).await;
    let server = Partner::answering([answer(500, &[], "")]).await;
    let login = OidcClient::new(server.url("/token"), "shop", "secret");
    let client = HttpClient::new().proxy(proxy.url("")).oidc(server.url(""), login);
    start(&server, client).await.send(Message::new("a")).await.unwrap();
    assert_eq!(proxy.lines(), ["/token", "/v1/a"].map(|path| format!("POST {}", server.url(path))));
}
