use std::sync::Arc;

use camel_runtime::HttpClient;
use camel_runtime::prelude::*;
use support::servers::{Certificates, begin_request, eventually, free_port, request};
use support::{Flaky, Latch, Logs, arrived, or_skip};

use crate::Served;

#[tokio::test]
async fn a_request_becomes_a_message_with_its_raw_bytes() {
    let served =
        Served::route(route! { from("http:/hooks/{name}/{*rest}?method=PUT").to("mock:out") })
            .await;
    let headers = [
        "X-Event: a",
        "X-Event: b",
        "Name: forged",
        "CamelClaimCheckTicket: forged",
        "Query.q: forged",
    ];
    let answer = served.ask("PUT /hooks/caf%C3%A9/a/b?q=1+%262", &headers, b"{ \xff\r\n").await;
    assert_eq!((answer.status, &*answer.body), (204, ""));
    let message = served.received("out").remove(0);
    assert_eq!(message.body, Body::from(b"{ \xff\r\n"));
    let all =
        |name| message.headers.get_all(name).map(Value::to_string).collect::<Vec<_>>().join("|");
    assert_eq!(
        ["name", "rest", "x-event", "CamelHttpMethod", "CamelClaimCheckTicket"].map(all),
        ["café", "a/b", "a|b", "PUT", ""]
    );
}

#[tokio::test]
async fn routes_share_a_server_by_path_and_method() {
    let routes = [
        route! { from("http:/orders").reply(201, "made") },
        route! { from("http:/orders?method=GET").reply(200, "page ${header[query.page]}") },
    ];
    let served = Served::on(CamelContext::new(), routes).await;
    assert_eq!(
        [served.status("POST /orders", "").await, served.status("POST /other", "").await],
        [201, 404]
    );
    assert_eq!(served.ask("GET /orders?page=1+%262", &[], "").await.body, "page 1 &2");
    let refused = served.ask("DELETE /orders", &[], "").await;
    assert_eq!((refused.status, refused.header("allow")), (405, Some("post, get, head")));

    let context = CamelContext::new();
    context.register_connection("http", HttpServer::mounted()).unwrap();
    (0..2).for_each(|_| context.add_route(route! { from("http:/orders").stop() }).unwrap());
    assert!(context.start().await.unwrap_err().to_string().contains("another route has this path"));
}

#[tokio::test]
async fn a_reply_has_only_the_headers_that_it_names() {
    let route = route! {
        from("http:/orders").set_header("Location", "/orders/7").set_header("Internal", "x")
            .reply(201, "<id>${body}</id>", content_type = "text/xml", headers = ["Location"]).set_body("later").to("mock:out")
    };
    let served = Served::route(route).await;
    let answer = served.ask("POST /orders", &["X-Mine: 1"], "7").await;
    assert_eq!(
        (answer.status, &*answer.body, served.received("out").len()),
        (201, "<id>7</id>", 1)
    );
    assert_eq!(
        ["location", "content-type", "internal", "x-mine"].map(|name| answer.header(name)),
        [Some("/orders/7"), Some("text/xml"), None, None]
    );
}

#[tokio::test]
async fn it_answers_once_the_exchange_has_settled_and_goes_on_if_the_sender_hangs_up() {
    let (work, keys) = (Latch::closed(), Arc::new(MemoryIdempotentRepository::new()));
    let route = route! { from("http:/in").threads(2).reply(202, "").idempotent_consumer(body(), repository = keys).step(work.clone()).to("mock:out") };
    let served = Served::route(route).await;
    let answer = tokio::spawn(served.ask("POST /in", &[], "a"));
    let impatient =
        begin_request(served.port, b"POST /in HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\nb")
            .await;
    work.reached_by(2).await;
    drop(impatient);
    assert_eq!(served.status("GET /in", "").await, 405);
    assert!(!answer.is_finished());
    work.open();
    assert_eq!(answer.await.unwrap().status, 202);
    assert_eq!(arrived(&served.context, "out", 2).await.len(), 2);
}

#[tokio::test]
async fn a_failure_says_whether_a_retry_may_help_and_never_why() {
    let (flaky, logs) = (Flaky::failing(1), Logs::capture());
    let route = route! {
        from("http:/in").reply(200, "done").validate("${body} != 'invalid'", message = "classified")
            .choice() {
                .when("${body} == 'ticket'") { .claim_check(Get, constant("classified")) }
                .when("${body} == 'fail'") { .fail("classified") }
                .when("${body} == 'our token'") { .process(|_| Err(HttpError::new(401).into())) }
                .when("${body} == 'their order'") { .process(|_| Err(HttpError::new(404).into())) }
                .when("${body} == 'panic'") { .process(|_| panic!("classified")) }
                .otherwise() { .step(flaky.clone()) }
            }
    };
    let served = Served::route(route).await;
    for (body, status) in [
        ("invalid", 400),
        ("ticket", 422),
        ("fail", 503),
        ("our token", 503),
        ("their order", 422),
        ("panic", 503),
        ("flaky", 503),
        ("flaky", 200),
    ] {
        let answer = served.ask("POST /in", &[], body).await;
        assert_eq!(
            (answer.status, answer.header("retry-after").is_some()),
            (status, status == 503),
            "{body}"
        );
        assert!(!format!("{answer:?}").contains("classified"));
    }
    assert_eq!(logs.lines_with("classified").len(), 4, "{}", logs.text());
}

#[tokio::test]
async fn a_handler_chooses_the_answer_and_a_dead_letter_is_not_given_an_earlier_reply() {
    let _quiet = Logs::capture();
    let routes = [
        route! { from("http:/handled").on_exception(CamelError, handled = true) { .reply(402, "pay first") }.reply(201, "made").fail("no") },
        route! { from("http:/dead").dead_letter("mock:dead").reply(201, "made").fail("no") },
    ];
    let served = Served::on(CamelContext::new(), routes).await;
    assert_eq!(
        [served.status("POST /handled", "a").await, served.status("POST /dead", "a").await],
        [402, 204]
    );
    assert_eq!(served.received("dead").len(), 1);
}

#[tokio::test]
async fn stop_answers_what_is_running_and_asks_the_rest_to_come_back() {
    let work = Latch::closed();
    let served = Served::route(route! { from("http:/in").step(work.clone()) }).await;
    let running = served.ask("POST /in", &[], "a");
    work.reached_by(1).await;
    let meanwhile = async {
        assert_eq!(served.status("POST /in", "b").await, 503);
        work.open();
    };
    tokio::join!(biased; served.context.stop(), meanwhile).0.unwrap();
    assert_eq!(running.await.status, 204);
    eventually("the port closed", async || begin_request(served.port, b"").await.is_err()).await;
}

#[tokio::test]
async fn it_can_be_mounted_in_an_axum_application() {
    let (context, server) = (CamelContext::new(), HttpServer::mounted());
    context.register_connection("http", server.clone()).unwrap();
    context
        .add_route(
            route! { from("http:/hooks/{name}?max_body=4B").reply(200, "${header.name} ${body}") },
        )
        .unwrap();
    let application = axum::Router::new()
        .route("/health", axum::routing::get(async || "well"))
        .nest_service("/camel", server);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(axum::serve(listener, application).into_future());
    let ask = async |line, body| request(port, line, &[], body).await.unwrap();

    assert_eq!(ask("POST /camel/hooks/a", b"b").await.status, 503);
    context.start().await.unwrap();
    assert_eq!(
        [ask("GET /health", b"").await.body, ask("POST /camel/hooks/a", b"b").await.body],
        ["well", "a b"]
    );
    assert_eq!(ask("POST /camel/hooks/a", b"12345").await.status, 413);
    context.stop().await.unwrap();
    assert_eq!(ask("POST /camel/hooks/a", b"b").await.status, 503);
}

#[tokio::test]
async fn both_ends_check_certificates() {
    let (certificates, context, port) =
        (or_skip!(Certificates::make()), CamelContext::new(), free_port());
    context.set_property("port", port);
    context
        .register_connection(
            "http",
            HttpServer::bind_tls(format!("127.0.0.1:{port}"), certificates.tls()),
        )
        .unwrap();
    context.register_connection("known", HttpClient::new().tls(certificates.tls())).unwrap();
    let only_roots = camel_runtime::Tls::new()
        .root_certificates(std::fs::read(certificates.path("ca.pem")).unwrap());
    context.register_connection("anonymous", HttpClient::new().tls(only_roots)).unwrap();
    context.add_route(route! { from("http:/in").reply(200, "hello ${body}") }).unwrap();
    context.start().await.unwrap();
    let send = async |sink| context.producer(sink).unwrap().send(Message::new("you")).await;

    let answered = send(endpoint!("https://127.0.0.1:{{port}}/in?connection=known")).await.unwrap();
    assert_eq!(support::text(&answered.input), "hello you");
    assert!(
        send(endpoint!("https://127.0.0.1:{{port}}/in"))
            .await
            .unwrap_err()
            .to_string()
            .contains("certificate")
    );
    send(endpoint!("https://127.0.0.1:{{port}}/in?connection=anonymous")).await.unwrap_err();
}

#[tokio::test]
async fn both_ends_can_be_stubbed() {
    let context = CamelContext::new();
    context.add_route(route! { from("http:/orders/{id}?max_body=1KiB").to("https://stock.invalid/${header.id}").reply(201, "made ${body}") }).unwrap();
    let (orders, stock) = (
        context.stub("http:/orders/{id}").unwrap(),
        context.stub("https://stock.invalid/${header.id}").unwrap(),
    );
    context.start().await.unwrap();
    let exchange = orders.call(support::with_id(7, "a")).await.unwrap();
    let reply = exchange.reply().unwrap();
    assert_eq!(
        (reply.status, support::text(&reply.message), stock.received().len()),
        (201, "made a".to_owned(), 1)
    );
}

#[tokio::test]
async fn a_route_for_get_answers_head_unless_that_has_its_own() {
    let routes = [
        route! { from("http:/a?method=GET").reply(200, "page") },
        route! { from("http:/b?method=GET").reply(200, "page") },
        route! { from("http:/b?method=HEAD").stop() },
    ];
    let served = Served::on(CamelContext::new(), routes).await;
    let answer = served.ask("HEAD /a", &[], "").await;
    assert_eq!(
        (answer.status, answer.header("content-length"), &*answer.body),
        (200, Some("4"), "")
    );
    assert_eq!(served.status("HEAD /b", "").await, 204);
    assert_eq!(served.ask("PUT /b", &[], "").await.header("allow"), Some("get, head"));
}

#[tokio::test]
async fn a_205_has_no_content() {
    let served = Served::route(route! { from("http:/in").reply(205, "reset") }).await;
    let answer = served.ask("POST /in", &[], "").await;
    assert_eq!((answer.status, &*answer.body), (205, ""));
}

#[tokio::test]
async fn a_header_that_connection_names_is_read_and_not_sent_on() {
    let route = route! { from("http:/in").to("mock:out").reply(200, "${header.x-hop}") };
    let served = Served::route(route).await;
    let answer = served.ask("POST /in", &["Connection: te , X-Hop", "X-Hop: 1"], "").await;
    assert_eq!(answer.body, "1");
    assert!(served.received("out")[0].headers.iter().all(|(name, _)| name != "x-hop"));
}

#[tokio::test]
async fn start_refuses_a_path_that_no_request_could_match() {
    let crowded: Vec<String> = (0..26).map(|number| format!("/{{p{number}}}")).collect();
    for path in ["/café", "/a b", "/a?b", &crowded.concat()] {
        let context = CamelContext::new();
        context.register_connection("http", HttpServer::mounted()).unwrap();
        context.add_route(route! { from(endpoint::HttpSource::new(path)).stop() }).unwrap();
        let fault = context.start().await.unwrap_err().to_string();
        assert!(fault.contains("a path"), "{fault}");
    }
}
