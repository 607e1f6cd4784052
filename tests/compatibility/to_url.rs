//! `to_url`, a proxy, and the stubs of HTTP endpoints. Nothing connects or listens.
//!
//! Later releases must compile and run this file unchanged.

use camel_runtime::HttpAnswer;
use camel_runtime::prelude::*;

use crate::program::start;

#[tokio::test]
async fn a_proxy() {
    let context = CamelContext::new();
    context.set_property("api", "https://localhost/v1");
    let source = context.stub("http:/proxy/{*path}").unwrap();
    let first = context.stub("{{api}}/rest/${*header.path}").unwrap();
    let second = context.stub("${header.Location}").unwrap();
    first.answer_with([HttpAnswer::new(202).with_header("Location", "/v1/jobs/7")]);
    second.answer_with([HttpAnswer::new(404).with_body("none")]);
    let route = route! {
        from("http:/proxy/{*path}?method=any")
            .to_url(
                "{{api}}/rest/${*header.path}?page=${header.page}&shop=a",
                optional = ["page"],
                query = "${header.CamelHttpQuery}",
                method = "${header.CamelHttpMethod}",
                request_headers = [("X-Key", "{{key:k}}")],
                headers = ["x-*"],
                connection = "partner",
                timeout = "5s",
                max_response = "1MiB",
                decompress = false,
                charset = "utf-8",
                sets = ["ETag"],
                sets_properties = ["tenant"],
            )
            .enrich(to_url(
                "${header.Location}",
                under = ["{{api}}", "https://localhost/files"],
                method = Get,
                follow_redirects = true,
                accept_status = 404,
                retry_status = "500-599",
                outage_status = "502,504",
            ))
            .reply("${header.CamelHttpResponseCode}", body())
    };
    start(&context, vec![route]).await;

    let answer = source.request("PUT", "/proxy/a/b?q=1", Message::new("a")).await.unwrap();
    assert_eq!((answer.status, &*answer.body.to_text().unwrap()), (404, "none"));
    let sent = first.targets().remove(0);
    assert_eq!(sent.method.as_deref(), Some("PUT"));
    assert_eq!(sent.url.as_deref(), Some("https://localhost/v1/rest/a/b?q=1&shop=a"));
    assert_eq!(sent.headers["x-key"], "k");
    assert_eq!(second.targets()[0].url.as_deref(), Some("https://localhost/v1/jobs/7"));
}

#[tokio::test]
async fn a_status_from_a_closure() {
    let context = CamelContext::new();
    let source = context.stub("http:/in").unwrap();
    let route = route! { from("http:/in").reply(|exchange| exchange.input.headers.parse::<i32>("x-status"), "a") };
    start(&context, vec![route]).await;
    let request = Message::default().with_header("x-status", 202);
    assert_eq!(source.request("POST", "/in", request).await.unwrap().status, 202);
}
