//! Routes of real applications, with no sink or source of the test's own.

use camel_runtime::prelude::*;
use camel_runtime::{HttpClient, OidcClient};
use support::{Logs, Running};

use crate::Served;
use crate::partner::{Partner, answer};

#[tokio::test]
async fn an_indexer_fetches_a_path_of_several_segments_under_a_configured_base() {
    let repository = Partner::answering([answer(200, &[], "triples")]).await;
    let route = route! {
        from("direct:in").strict().headers("path")
            .to_url("{{api}}/rest/${*header.path}", method = Get, request_headers = [("Accept", "text/turtle")])
    };
    let running = Running::on(repository.context(), [route]).await;
    for path in ["a/b/c", "/books/war & peace?/é"] {
        assert_eq!(running.reply(Message::new("event").with_header("path", path)).await, "triples");
    }
    assert_eq!(
        repository.lines(),
        ["GET /v1/rest/a/b/c", "GET /v1/rest/books/war%20%26%20peace%3F/%C3%A9"]
    );
    assert_eq!(repository.calls()[0].header("accept"), Some("text/turtle"));
}

#[tokio::test]
async fn a_proxy_passes_the_method_path_query_and_status_through() {
    let _quiet = Logs::capture();
    let upstream = Partner::answering([
        answer(201, &["location: /v1/items/7", "content-type: application/json"], "{}"),
        answer(404, &[], "none"),
        answer(503, &[], "later"),
        answer(204, &[], ""),
    ])
    .await;
    let route = route! {
        from("http:/proxy/{*path}?method=any").strict()
            .to_url("{{api}}/${*header.path}", method = "${header.CamelHttpMethod}", query = "${header.CamelHttpQuery}", accept_status = "300-599")
            .reply("${header.CamelHttpResponseCode}", body(), headers = ["Location"])
    };
    let served = Served::on(upstream.context(), [route]).await;

    let made = served.ask("PUT /proxy/items/7?tag=a&tag=b%20c&flag", &[], "item").await;
    assert_eq!(
        (made.status, made.header("location"), made.header("content-type"), &*made.body),
        (201, Some("/v1/items/7"), Some("application/json"), "{}")
    );
    let missing = served.ask("GET /proxy/items/8", &[], "").await;
    assert_eq!((missing.status, &*missing.body), (404, "none"));
    assert_eq!(served.status("POST /proxy/items", "item").await, 503);
    assert_eq!(served.status("DELETE /proxy/items/7", "").await, 204);
    for refused in ["GET /proxy/../admin", "GET /proxy/a/%2e%2E%2f..%2fadmin", "TRACE /proxy/a"] {
        assert_eq!(served.status(refused, "").await, 400, "{refused}");
    }
    assert_eq!(
        upstream.lines(),
        [
            "PUT /v1/items/7?tag=a&tag=b%20c&flag",
            "GET /v1/items/8",
            "POST /v1/items",
            "DELETE /v1/items/7"
        ]
    );
    assert_eq!(upstream.calls()[0].body, b"item");
}

#[tokio::test]
async fn a_partner_that_revokes_its_token_gets_the_order_with_a_new_one() {
    let provider = Partner::deciding(|calls| {
        answer(200, &[], format!(r#"{{"access_token": "t{}", "expires_in": 3600}}"#, calls.len()))
    })
    .await;
    let partner = Partner::deciding(|calls| {
        let valid = if calls.len() <= 2 { "Bearer t1" } else { "Bearer t2" };
        let is_valid = calls.last().unwrap().header("authorization") == Some(valid);
        if is_valid { answer(201, &[], "made") } else { answer(401, &[], "") }
    })
    .await;
    let context = partner.context();
    let login = OidcClient::new(provider.url("/token"), "shop", "secret").scope("orders");
    context
        .register_connection("partner", HttpClient::new().oidc(partner.url("/v1"), login))
        .unwrap();
    let route = route! { from("direct:in").to_url("{{api}}/orders", connection = "partner") };
    let running = Running::on(context, [route]).await;

    for order in ["a", "b", "c", "d"] {
        assert_eq!(running.reply(Message::new(order)).await, "made");
    }
    let bodies: Vec<u8> = partner.calls().into_iter().flat_map(|call| call.body).collect();
    assert_eq!(bodies, b"abccd");
    let fetches = provider.calls();
    assert_eq!(
        (fetches.len(), &fetches[0].body[..], fetches[0].header("authorization")),
        (2, &b"grant_type=client_credentials&scope=orders"[..], Some("Basic c2hvcDpzZWNyZXQ="))
    );
}
