use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::Request;
use axum::http::Response;
use camel_runtime::prelude::*;
use parking_lot::Mutex;
use support::servers::free_port;
use support::{Logs, Running, text, with_id};

struct Call {
    at: Instant,
    line: String,
    headers: axum::http::HeaderMap,
    body: String,
}

type Calls = Arc<Mutex<Vec<Call>>>;

/// Each answer is a status, and perhaps a header. The last one repeats, and `0` never comes.
async fn against(answers: &'static [&'static str], route: Route) -> (Running, Calls) {
    let (calls, listener) =
        (Calls::default(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (context, seen) = (CamelContext::new(), Arc::clone(&calls));
    context.set_property("host", listener.local_addr().unwrap());
    context.set_property("token", "hunter2");
    let answer = async move |request: Request| {
        let (head, body) = request.into_parts();
        let body = String::from_utf8_lossy(&axum::body::to_bytes(body, 1 << 20).await.unwrap())
            .into_owned();
        let index = seen.lock().len().min(answers.len() - 1);
        seen.lock().push(Call {
            at: Instant::now(),
            line: format!("{} {}", head.method, head.uri),
            headers: head.headers,
            body,
        });
        let mut words = answers[index].splitn(3, ' ');
        let response = match words.next().unwrap() {
            "0" => std::future::pending().await,
            status => Response::builder().status(status),
        };
        words
            .next()
            .zip(words.next())
            .into_iter()
            .fold(response, |all, (name, value)| all.header(name, value))
            .body("the answer".to_owned())
            .unwrap()
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    (Running::on(context, [route]).await, calls)
}

#[tokio::test]
async fn the_message_is_the_request_and_the_response_is_the_message() {
    let route = route! { from("direct:in").to("http://{{host}}/items/${header.id}?query.q=${header.id}&header.Authorization=Bearer {{token}}") };
    let (running, calls) = against(&["201 x-stock 3"], route).await;
    let mut message = with_id("a/../b?c=d&e#é", "order")
        .with_header("Host", "elsewhere")
        .with_header("CamelOwn", 1);
    message.headers.append_secret("cookie", "theirs");
    let answered = running.send(message).await.unwrap().input;
    assert_eq!(
        (
            text(&answered),
            answered.headers.parse("x-stock").ok(),
            answered.headers.parse("CamelHttpResponseCode").ok()
        ),
        ("the answer".to_owned(), Some(3), Some(201))
    );
    assert!(answered.headers.get("authorization").is_none());
    running.send(Message::new(Body::Empty).with_header("id", 7)).await.unwrap();

    let [post, get] = &calls.lock()[..] else { panic!("expected two calls") };
    let escaped = "a%2F..%2Fb%3Fc%3Dd%26e%23%C3%A9";
    assert_eq!(
        [&post.line, &post.body, &get.line],
        [&format!("POST /items/{escaped}?q={escaped}"), "order", "GET /items/7?q=7"]
    );
    assert_eq!(post.headers["authorization"], "Bearer hunter2");
    assert!(
        post.headers["host"] != "elsewhere"
            && !post.headers.contains_key("cookie")
            && !post.headers.contains_key("camelown")
    );
}

#[tokio::test]
async fn a_message_cannot_leave_the_path_or_add_a_header() {
    let (running, calls) =
        against(&["200"], route! { from("direct:in").to("http://{{host}}/items/${header.id}") })
            .await;
    for message in [
        with_id("..", ""),
        with_id(".", ""),
        with_id("", ""),
        with_id(1, "").with_header("note", "a\r\nAdmin: yes"),
        Message::new(""),
    ] {
        assert!(
            matches!(running.send(message.clone()).await, Err(CamelError::InvalidMessage(_))),
            "{message:?}"
        );
    }
    assert!(calls.lock().is_empty());
}

#[tokio::test]
async fn an_error_status_is_typed_and_a_redirect_is_not_followed() {
    let route = route! {
        from("direct:in")
            .on_exception(HttpError, matches = HttpError { status: 404, .. }, continued = true) { .set_body("unknown") }
            .to("http://{{host}}/a?query.key={{token}}")
    };
    let (running, calls) = against(&["404", "307 location /b"], route).await;
    assert_eq!(running.reply(Message::new("a")).await, "unknown");
    let error = running.send(Message::new("a")).await.unwrap_err();
    let answer = error.find::<HttpError>().unwrap();
    assert_eq!(
        (answer.status, &*answer.body.to_text().unwrap(), calls.lock().len()),
        (307, "the answer", 2)
    );
    assert!(!format!("{error} {error:?}").contains("hunter2"));
}

#[tokio::test]
async fn redelivery_honours_retry_after_and_skips_what_it_cannot_cure() {
    let _quiet = Logs::capture();
    let retrying = || route! { from("direct:in").redelivery(max = 5, delay = "1ms", max_delay = "5s").to("http://{{host}}/") };
    let (running, calls) = against(
        &["500", "429 retry-after 1", "503 retry-after Sun, 06 Nov 1994 08:49:37 GMT", "200"],
        retrying(),
    )
    .await;
    assert_eq!(running.reply(Message::new("order")).await, "the answer");
    let times: Vec<Instant> = calls
        .lock()
        .iter()
        .inspect(|call| assert_eq!(call.body, "order"))
        .map(|call| call.at)
        .collect();
    assert!(times.len() == 4 && times[2] - times[1] >= Duration::from_secs(1));

    for answers in [
        &["400"],
        &["404"],
        &["501"],
        &["503 retry-after 6"],
        &["503 retry-after 18446744073709551615"],
    ] {
        let (running, calls) = against(answers, retrying()).await;
        running.send(Message::new("order")).await.unwrap_err();
        assert_eq!(calls.lock().len(), 1, "{answers:?}");
    }
}

#[tokio::test]
async fn the_wait_and_the_response_are_bounded() {
    let (running, _) =
        against(&["0"], route! { from("direct:in").to("http://{{host}}/?timeout=100ms") }).await;
    assert!(running.send(Message::new("a")).await.unwrap_err().to_string().contains("timed out"));
    let (running, _) =
        against(&["200"], route! { from("direct:in").to("http://{{host}}/?max_response=9B") })
            .await;
    assert!(matches!(running.send(Message::new("a")).await, Err(CamelError::LimitExceeded(_))));
}

#[tokio::test]
async fn a_server_that_is_away_is_an_outage_and_credentials_in_the_url_are_refused() {
    let sink = |user_info: &str| {
        endpoint::HttpSink::new(format!("http://{user_info}127.0.0.1:{}/", free_port()))
    };
    let running = Running::route(route! { from("direct:in").to(sink("")) }).await;
    assert!(matches!(running.send(Message::new("a")).await, Err(CamelError::Unavailable(_))));
    let faults = support::start_faults([route! { from("direct:in").to(sink("ann:hunter2@")) }])
        .await
        .concat();
    assert!(faults.contains("header.Authorization") && !faults.contains("hunter2"), "{faults}");
}

#[tokio::test]
async fn one_connection_serves_many_messages() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (sink, accepted) = (
        endpoint::HttpSink::new(format!("http://{}/", listener.local_addr().unwrap())),
        Arc::new(Mutex::new(0)),
    );
    let counter = Arc::clone(&accepted);
    let listener = axum::serve::ListenerExt::tap_io(listener, move |_| *counter.lock() += 1);
    tokio::spawn(
        axum::serve(listener, axum::Router::new().fallback(async || "well")).into_future(),
    );
    let running = Running::route(route! { from("direct:in").to(sink) }).await;
    for _ in 0..20 {
        assert_eq!(running.reply(Message::new("a")).await, "well");
    }
    assert!(*accepted.lock() < 5);
}

#[tokio::test]
async fn a_dead_letter_gets_out_whatever_its_headers_hold() {
    let _quiet = Logs::capture();
    let (running, calls) = against(
        &["200"],
        route! { from("direct:in").dead_letter("http://{{host}}/dead").fail("two\nlines") },
    )
    .await;
    running.send(Message::new("order").with_header("note", "a\0b")).await.unwrap();
    assert_eq!(calls.lock()[0].headers["note"], "a b");
}

#[tokio::test]
async fn a_client_with_a_proxy_asks_it_for_the_whole_url() {
    let (proxy, calls) =
        against(&["200"], route! { from("direct:in").to("http://{{host}}/") }).await;
    proxy.send(Message::new("")).await.unwrap();
    let address = calls.lock()[0].headers["host"].to_str().unwrap().to_owned();
    let (context, target) = (CamelContext::new(), format!("127.0.0.1:{}", free_port()));
    context.set_property("target", &target);
    context
        .register_connection(
            "proxied",
            camel_runtime::HttpClient::new().proxy(format!("http://{address}")),
        )
        .unwrap();
    let route = route! { from("direct:in").to("http://{{target}}/items?connection=proxied") };
    Running::on(context, [route]).await.send(Message::new("order")).await.unwrap();
    assert_eq!(calls.lock()[1].line, format!("POST http://{target}/items"));
}
