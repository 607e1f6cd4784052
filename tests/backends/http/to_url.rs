//! The step `to_url`, the method `any`, and a status from the message.

use camel_runtime::prelude::*;
use serde::{Deserialize, Serialize};
use support::{Logs, Running, text, with_id};

use crate::Served;
use crate::partner::{Partner, answer};

#[tokio::test]
async fn a_configured_header_that_no_request_could_carry_fails_the_start() {
    let routes = [
        route! { from("direct:in").to_url("http://127.0.0.1:1/x", request_headers = [("X-Key", "${body} {{key}}")]) },
        route! { from("direct:in").to("http://127.0.0.1:1/x?header.X-Key={{key}}") },
    ];
    for route in routes {
        let context = CamelContext::new();
        context.set_property("key", "hunter2\n");
        context.add_route(route).unwrap();
        let fault = context.start().await.unwrap_err().to_string();
        assert!(
            fault.contains("holds a control character") && !fault.contains("hunter2"),
            "{fault}"
        );
    }
}

#[tokio::test]
async fn a_url_from_the_message_may_be_absolute_or_relative() {
    let partner = Partner::answering([answer(200, &[], "")]).await;
    let route =
        route! { from("direct:in").to_url("${body.next}", under = ["{{api}}"], method = Get) };
    let running = Running::on(partner.context(), [route]).await;
    let send =
        async |next: &str| running.send(Message::new(format!(r#"{{"next": "{next}"}}"#))).await;
    for next in [&partner.url("/v1/a?page=2#top"), "/v1/b/../c", "d/e", "/v1"] {
        send(next).await.unwrap();
    }
    let too_long = "a".repeat(70_000);
    for next in ["/v2/a?token=secret", "?token=secret", "", &too_long] {
        let error = send(next).await.unwrap_err();
        assert!(matches!(error, CamelError::InvalidMessage(_)), "{error}");
        assert!(!error.to_string().contains("secret") && error.to_string().contains("to_url"));
    }
    assert_eq!(partner.lines(), ["GET /v1/a?page=2", "GET /v1/c", "GET /v1/d/e", "GET /v1"]);
}

#[tokio::test]
async fn a_location_is_relative_to_the_request_that_it_answered() {
    let partner = Partner::answering([
        answer(202, &["location: 7?full=1"], ""),
        answer(200, &[], "running"),
        answer(200, &[], "done"),
    ])
    .await;
    let route = route! {
        from("direct:in").strict()
            .to_url("{{api}}/jobs/new")
            .loop(2) { .to_url("${header.Location}", under = ["{{api}}"], method = Get) }
            .set_body("${header.CamelHttpResponseCode} ${body}")
    };
    let running = Running::on(partner.context(), [route]).await;
    assert_eq!(running.reply(Message::new("job")).await, "200 done");
    assert_eq!(
        partner.lines(),
        ["POST /v1/jobs/new", "GET /v1/jobs/7?full=1", "GET /v1/jobs/7?full=1"]
    );
}

#[tokio::test]
async fn no_value_takes_away_a_part_of_the_path() {
    let partner = Partner::answering([answer(200, &[], "")]).await;
    let cancel = route! { from("direct:in").to_url("${header.id}/cancel", under = ["{{api}}"]) };
    let delete =
        route! { from("direct:in").to_url("{{api}}/items/${*header.id}", method = Delete) };
    for (route, refused, good) in
        [(cancel, ["/v1/jobs/7#", "/v1/jobs/7?sig=a"], "/v1/jobs/7"), (delete, ["/", "//"], "/7")]
    {
        let running = Running::on(partner.context(), [route]).await;
        for value in refused {
            let error = running.send(with_id(value, "a")).await.unwrap_err();
            assert!(matches!(error, CamelError::InvalidMessage(_)), "{value}: {error}");
        }
        running.send(with_id(good, "a")).await.unwrap();
    }
    assert_eq!(partner.lines(), ["POST /v1/jobs/7/cancel", "DELETE /v1/items/7"]);
}

#[tokio::test]
async fn the_callers_location_is_not_taken_for_the_servers() {
    let partner = Partner::answering([answer(200, &[], "")]).await;
    let stubbed = partner.context();
    stubbed.stub("{{api}}/jobs").unwrap();
    for context in [partner.context(), stubbed] {
        let route = route! {
            from("direct:in").to_url("{{api}}/jobs").to_url("${header.Location}", under = ["{{api}}"], method = Get)
        };
        let message = Message::new("a").with_header("Location", "/v1/other");
        Running::on(context, [route]).await.send(message).await.unwrap_err();
    }
    assert_eq!(partner.lines(), ["POST /v1/jobs"]);
}

#[tokio::test]
async fn a_proxy_that_lists_the_conditions_of_a_request_passes_them_on() {
    let partner = Partner::answering([answer(412, &["etag: 2"], "")]).await;
    let route = route! {
        from("http:/shop/{*path}?method=any")
            .to_url("{{api}}/${*header.path}", method = "${header.CamelHttpMethod}", accept_status = "300-599",
                headers = ["if-match", "if-none-match", "if-unmodified-since", "*"])
            .reply("${header.CamelHttpResponseCode}", body(), headers = ["Location", "ETag", "Last-Modified"])
    };
    let served = Served::on(partner.context(), [route]).await;
    let conditions = ["if-match: 1", "if-none-match: *", "if-unmodified-since: today"];
    let answered = served.ask("PUT /shop/7", &conditions, "a").await;
    assert_eq!((answered.status, answered.header("etag")), (412, Some("2")));
    for (name, value) in conditions.map(|it| it.split_once(": ").unwrap()) {
        assert_eq!(partner.calls()[0].header(name), Some(value));
    }
}

#[tokio::test]
async fn the_routes_own_parameters_replace_those_of_the_message_and_may_be_optional() {
    let partner = Partner::answering([answer(200, &[], "")]).await;
    let route = route! {
        from("direct:in").to_url("{{api}}/items?shop=a+b&id=${header.id}&page=${header.page}", optional = ["page"], query = "${header.rest}")
    };
    let running = Running::on(partner.context(), [route]).await;
    for message in [
        with_id("1&2", ""),
        with_id(1, "").with_header("page", "").with_header("rest", ""),
        with_id(1, "")
            .with_header("page", 0)
            .with_header("rest", "x=#y z&SH%4Fp=other&sh\top=other"),
    ] {
        running.send(message).await.unwrap();
    }
    running.send(Message::new("no id")).await.unwrap_err();
    assert_eq!(
        partner.lines(),
        [
            "POST /v1/items?shop=a+b&id=1%262",
            "POST /v1/items?shop=a+b&id=1",
            "POST /v1/items?x=%23y%20z&shop=a+b&id=1&page=0"
        ]
    );
}

#[tokio::test]
async fn only_the_first_base_gets_the_routes_headers_and_query() {
    let files = Partner::answering([answer(200, &["location: b"], "")]).await;
    let location = format!("location: {}", files.url("/files/a"));
    let partner = Partner::answering([answer(307, &[&location], "")]).await;
    let context = partner.context();
    context.set_property("files", files.url("/files"));
    let route = route! {
        from("direct:in")
            .set_header("Authorization", "set")
            .to_url("${header.id}?key=k", under = ["{{api}}", "{{files}}"], follow_redirects = true, request_headers = [("X-Pin", "1"), ("Accept", "text/csv")])
    };
    let running = Running::on(context, [route]).await;
    for url in ["export".to_owned(), files.url("/files/a")] {
        let answered = running.send(with_id(url, "a")).await.unwrap().input;
        assert_eq!(answered.headers.get("location"), Some(&files.url("/files/b").into()));
    }
    assert_eq!(partner.lines(), ["POST /v1/export?key=k"]);
    assert_eq!(files.lines(), ["POST /files/a"; 2]);
    let headers = |server: &Partner, index: usize| {
        let call = &server.calls()[index];
        ["authorization", "x-pin", "id", "accept"].map(|name| call.header(name).is_some())
    };
    assert_eq!(headers(&partner, 0), [true; 4]);
    assert_eq!([headers(&files, 0), headers(&files, 1)], [[false, false, false, true]; 2]);
}

#[tokio::test]
async fn a_look_up_keeps_the_typed_body() {
    #[derive(Clone, Deserialize, Serialize)]
    struct Order {
        customer: u32,
        region: Option<String>,
    }
    #[derive(Clone, Deserialize, Serialize)]
    struct Customer {
        name: String,
    }

    let crm = Partner::answering([answer(200, &[], r#"{"name": "Ada"}"#)]).await;
    let route = route! {
        from("direct:in").strict().body_as(Order)
            .enrich(
                to_url("{{api}}/customers/${body.customer}?region=${body.region}", optional = ["region"], method = Get),
                reply = Customer,
                combine = |order, customer| (order.customer, customer.name),
            )
    };
    let running = Running::on(crm.context(), [route]).await;
    for order in [r#"{"customer": 7}"#, r#"{"customer": 7, "region": "eu"}"#] {
        assert_eq!(running.reply(Message::new(order)).await, r#"[7,"Ada"]"#);
    }
    assert_eq!(crm.lines(), ["GET /v1/customers/7", "GET /v1/customers/7?region=eu"]);
}

#[tokio::test]
async fn it_can_be_the_endpoint_of_a_tap_and_of_a_dead_letter() {
    let _quiet = Logs::capture();
    let partner = Partner::answering([answer(200, &[], "")]).await;
    let route = route! {
        from("direct:in").dead_letter(to_url("{{api}}/dead")).wire_tap(to_url("{{api}}/tap/${header.id}")).fail("no")
    };
    let running = Running::on(partner.context(), [route]).await;
    running.send(with_id(7, "a")).await.unwrap();
    running.stop().await.unwrap();
    let mut lines = partner.lines();
    lines.sort();
    assert_eq!(lines, ["POST /v1/dead", "POST /v1/tap/7"]);
}

#[tokio::test]
async fn a_base_may_end_with_a_slash_and_no_header_steers_the_request() {
    let partner = Partner::answering([answer(200, &[], "")]).await;
    let context = partner.context();
    context.set_property("api", partner.url("/v1/"));
    let running = Running::on(context, [route! { from("direct:in").to_url("{{api}}/a") }]).await;
    let mut message = Message::new("a");
    for name in ["CamelHttpMethod", "CamelHttpPath", "CamelHttpQuery", "Host"] {
        message.headers.insert(name, "PUT");
    }
    running.send(message).await.unwrap();
    assert_eq!(partner.lines(), ["POST /v1/a"]);
    assert_eq!(partner.calls()[0].header("host"), Some(&*partner.address.to_string()));
}

#[tokio::test]
async fn start_refuses_a_base_that_is_no_url_and_does_not_show_it() {
    for (base, said) in [
        ("127.0.0.1/secret", "with its scheme"),
        ("ftp://127.0.0.1/secret", "with its scheme"),
        ("http:///secret", "with its scheme"),
        ("http://http://127.0.0.1/secret", "with its scheme"),
        ("http://user:secret@127.0.0.1", "no user name"),
        ("http://127.0.0.1/?key=secret", "no user name"),
        ("http://127.0.0.1/secret", "first base"),
    ] {
        let context = CamelContext::new();
        context.set_property("api", base);
        let route =
            route! { from("direct:in").to_url("{{api}}/a", under = ["http://127.0.0.1/v1"]) };
        context.add_route(route).unwrap();
        let fault = context.start().await.unwrap_err().to_string();
        assert!(fault.contains(said) && !fault.contains("secret"), "{base}: {fault}");
    }
}

#[tokio::test]
async fn any_takes_the_methods_that_no_other_route_does() {
    let routes = [
        route! { from("http:/a?method=any").reply(200, "any ${header.CamelHttpMethod}") },
        route! { from("http:/a?method=GET").reply(201, "get") },
    ];
    let served = Served::on(CamelContext::new(), routes).await;
    for (line, status, body) in
        [("GET /a", 201, "get"), ("HEAD /a", 201, ""), ("PROPFIND /a", 200, "any PROPFIND")]
    {
        let answer = served.ask(line, &[], "").await;
        assert_eq!((answer.status, &*answer.body), (status, body));
    }
}

#[tokio::test]
async fn a_status_from_the_message_must_be_one() {
    let _quiet = Logs::capture();
    let running = Running::route(route! { from("direct:in").reply("${body.status}", "a") }).await;
    let send =
        async |status: &str| running.send(Message::new(format!(r#"{{"status": {status}}}"#))).await;
    for status in ["418", "\"418\""] {
        let exchange = send(status).await.unwrap();
        let reply = exchange.reply().unwrap();
        assert_eq!((reply.status, text(&reply.message)), (418, "a".to_owned()));
    }
    for status in ["199", "600", "65954", "null", "\"ok\""] {
        let error = send(status).await.unwrap_err();
        assert!(matches!(error, CamelError::InvalidMessage(_)), "{status}: {error}");
    }
}
