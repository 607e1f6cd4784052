//! What is particular to the stubs of HTTP endpoints. `contract` holds them to the real ones.

use camel_runtime::prelude::*;
use camel_runtime::{HttpAnswer, HttpClient, OidcClient, Stub};
use support::{Logs, Running, with_id};

const WAYS_TO_GIVE_A_STATUS: [fn(&Stub, u16); 3] = [
    |stub, status| stub.answer_with([HttpAnswer::new(status)]),
    |stub, status| stub.reply_with(move |_| Err(HttpError::new(status).into())),
    |stub, status| {
        stub.reply_with(move |exchange| {
            exchange.input.headers.insert("CamelHttpResponseCode", i32::from(status));
            Ok(())
        });
    },
];

/// The stubs of the route's source, `jms:queue:in`, and of `sink`.
async fn stubbed(route: Route, sink: &str) -> (CamelContext, Stub, Stub) {
    let context = CamelContext::new();
    context.add_route(route).unwrap();
    let source = context.stub("jms:queue:in").unwrap();
    let sink = context.stub(sink).unwrap();
    context.start().await.unwrap();
    (context, source, sink)
}

#[tokio::test]
async fn a_stubbed_503_is_handed_back_and_a_400_is_a_dead_letter_however_it_is_given() {
    let _quiet = Logs::capture();
    for give in WAYS_TO_GIVE_A_STATUS {
        let route = route! {
            from("jms:queue:in").dead_letter("mock:dead").to("https://{{stock.host}}/a?accept_status=404").to("mock:out")
        };
        let (context, source, sink) = stubbed(route, "https://{{stock.host}}/a").await;
        for (status, expected) in [(503, (false, 0, 0)), (400, (true, 1, 0)), (404, (true, 1, 1))] {
            give(&sink, status);
            let is_acknowledged = source.send(Message::new("a")).await.unwrap().is_acknowledged();
            let count = |mock| context.mock(mock).received().len();
            assert_eq!((is_acknowledged, count("dead"), count("out")), expected, "{status}");
        }
    }
}

#[tokio::test]
async fn a_stub_evaluates_its_url_with_no_property_and_no_connection() {
    let _quiet = Logs::capture();
    let route = route! {
        from("jms:queue:in").dead_letter("mock:dead")
            .to_url("${header.id}", under = ["{{partner.api}}"], connection = "partner", method = Put)
            .set_body("${header.CamelHttpResponseCode} ${body}")
            .to("mock:out")
    };
    let (context, source, sink) = stubbed(route, "${header.id}").await;
    for message in [with_id("/jobs/7", "a"), with_id("ftp:7", "b"), Message::new("c")] {
        source.send(message).await.unwrap();
    }
    let [target] = &sink.targets()[..] else { panic!("{:?}", sink.targets()) };
    assert_eq!(
        (target.method.as_deref(), target.url.as_deref()),
        (Some("PUT"), Some("http://partner.api/jobs/7"))
    );
    assert_eq!(support::bodies(&context.mock("out")), ["200 a"]);
    assert_eq!(support::bodies(&context.mock("dead")), ["b", "c"]);
}

#[tokio::test]
async fn a_stub_repeats_a_401_where_there_would_be_a_token_and_fetches_none() {
    let provider = crate::partner::Partner::answering([crate::partner::answer(500, &[], "")]).await;
    let context = provider.context();
    let login = OidcClient::new(provider.url("/token"), "shop", "secret");
    context
        .register_connection("partner", HttpClient::new().oidc(provider.url("/v1"), login))
        .unwrap();
    let stub = context.stub("{{api}}/a").unwrap();
    stub.answer_with([HttpAnswer::new(401), HttpAnswer::new(200).with_body("in")]);
    let route = route! { from("direct:in").to_url("{{api}}/a", connection = "partner") };
    let running = Running::on(context, [route]).await;
    assert_eq!(running.reply(Message::new("a")).await, "in");
    assert_eq!((stub.received().len(), provider.calls().len()), (2, 0));
    for give in WAYS_TO_GIVE_A_STATUS {
        let before = stub.received().len();
        give(&stub, 401);
        let error = running.send(Message::new("a")).await.unwrap_err();
        assert_eq!(error.find::<HttpError>().unwrap().status, 401);
        assert_eq!(stub.received().len(), before + 2);
    }
}

#[tokio::test]
async fn a_status_that_a_reply_function_sets_comes_with_the_headers_that_it_sets() {
    let _quiet = Logs::capture();
    let context = CamelContext::new();
    context.stub("{{api}}/a").unwrap().reply_with(|exchange| {
        exchange.input.headers.insert("CamelHttpResponseCode", 429);
        exchange.input.headers.insert("Retry-After", 7);
        Ok(())
    });
    let running = Running::on(context, [route! { from("direct:in").to_url("{{api}}/a") }]).await;
    let error = running.send(with_id(1, "a")).await.unwrap_err();
    let answer = error.find::<HttpError>().unwrap();
    assert_eq!(answer.retry_after, Some(std::time::Duration::from_secs(7)));
    assert_eq!(answer.headers.get("id"), None);
}

#[tokio::test]
async fn a_stub_that_can_only_record_says_so_once() {
    let logs = Logs::capture();
    let route =
        route! { from("jms:queue:in").dead_letter("mock:dead").to("https://localhost:{{port}}/a") };
    let (_context, source, sink) = stubbed(route, "https://localhost:{{port}}/a").await;
    for body in ["a", "b"] {
        source.send(Message::new(body)).await.unwrap();
    }
    assert_eq!(sink.received().len(), 2);
    let [warning] = &logs.lines_with("only records")[..] else { panic!("{}", logs.text()) };
    assert!(warning.contains("https://localhost:{{port}}/a"), "{warning}");
}

#[tokio::test]
async fn only_the_stub_of_an_http_endpoint_answers_or_takes_a_request() {
    let _quiet = Logs::capture();
    let route = route! { from("jms:queue:in").dead_letter("mock:dead").to("direct:next") };
    let (context, source, sink) = stubbed(route, "direct:next").await;
    let error = source.request("GET", "/", Message::default()).await.unwrap_err();
    assert!(error.to_string().contains("`http:` source"), "{error}");
    sink.answer_with([HttpAnswer::new(200)]);
    source.send(Message::new("a")).await.unwrap();
    let dead = context.mock("dead").received().remove(0);
    assert!(dead.headers.get("CamelFailureError").unwrap().to_string().contains("HTTP sink"));
}
