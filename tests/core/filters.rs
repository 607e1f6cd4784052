//! What each claim-check filter restores. Those that are refused are in `ui/filter/`.

use std::sync::Arc;

use camel_runtime::prelude::*;
use support::{Running, text};

fn message(body: &str, names: &str) -> Message {
    names.split(' ').fold(Message::new(body), |message, name| message.with_header(name, body))
}

/// The names of the headers that have `value`, sorted.
fn names_with(message: &Message, value: &str) -> Vec<String> {
    let held = message.headers.iter().filter(|(_, held)| held.as_str() == Some(value));
    sorted(held.map(|(name, _)| name))
}

fn sorted<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut names: Vec<String> = names.map(str::to_owned).collect();
    names.sort();
    names
}

async fn assert_merges(filter: &str, route: Route, (body, restored, kept): (&str, &str, &str)) {
    let current = message("current", "FOO bar barn axb new");
    let merged = Running::route(route).await.send(current).await.unwrap().input;
    assert_eq!(text(&merged), body, "the body after `{filter}`");
    assert_eq!(names_with(&merged, "stashed"), sorted(restored.split_whitespace()), "`{filter}`");
    assert_eq!(names_with(&merged, "current"), sorted(kept.split_whitespace()), "`{filter}`");
}

macro_rules! cases {
    ($payloads:ident; $($filter:literal => $expected:expr,)+) => {
        vec![$((
            $filter,
            route! { from("direct:in").claim_check(Get, "k", repository = $payloads, filter = $filter) },
            $expected,
        )),+]
    };
}

#[tokio::test]
async fn each_filter_merges_the_stashed_message_onto_the_current_one() {
    let payloads = Arc::new(MemoryClaimCheckRepository::new());
    payloads.set("k", message("stashed", "foo FooBar fo bar orderId a.b axb xxx")).await.unwrap();
    // The body, the headers that are restored, and those that keep their current value.
    let cases = cases! { payloads;
        "*" => ("stashed", "FOO bar axb FooBar fo orderId a.b xxx", "barn new"),
        "body" => ("stashed", "", "FOO bar barn axb new"),
        "+body" => ("stashed", "", "FOO bar barn axb new"),
        "-body" => ("current", "FOO bar axb FooBar fo orderId a.b xxx", "barn new"),
        "--body" => ("", "FOO bar axb FooBar fo orderId a.b xxx", "barn new"),
        "headers" => ("current", "FOO bar axb FooBar fo orderId a.b xxx", "barn new"),
        "+headers" => ("current", "FOO bar axb FooBar fo orderId a.b xxx", "barn new"),
        "-headers" => ("stashed", "", "FOO bar barn axb new"),
        "--headers" => ("stashed", "", ""),
        "body,headers" => ("stashed", "FOO bar axb FooBar fo orderId a.b xxx", "barn new"),
        "body,header:foo*" => ("stashed", "FOO FooBar", "bar barn axb new"),
        "body, header:foo" => ("stashed", "FOO", "bar barn axb new"),
        "header:foo" => ("current", "FOO", "bar barn axb new"),
        "header:FOO*" => ("current", "FOO FooBar", "bar barn axb new"),
        "header:foo.*" => ("current", "FOO FooBar", "bar barn axb new"),
        "header:*" => ("current", "FOO bar axb FooBar fo orderId a.b xxx", "barn new"),
        "header:(foo|bar)" => ("current", "FOO bar", "barn axb new"),
        "header:.*Id" => ("current", "orderId", "FOO bar barn axb new"),
        "header:a.b" => ("current", "a.b", "FOO bar barn axb new"),
        "header:x{1,3}" => ("current", "xxx", "FOO bar barn axb new"),
        "header:foo,header:bar" => ("current", "FOO bar", "barn axb new"),
        "-header:bar" => ("stashed", "FOO axb FooBar fo orderId a.b xxx", "bar barn new"),
        "-header:foo|bar" => ("stashed", "axb FooBar fo orderId a.b xxx", "FOO bar barn new"),
        "body,-header:bar" => ("stashed", "FOO axb FooBar fo orderId a.b xxx", "bar barn new"),
        "-body,-header:bar" => ("current", "FOO axb FooBar fo orderId a.b xxx", "bar barn new"),
        "headers,-header:bar" => ("current", "FOO axb FooBar fo orderId a.b xxx", "bar barn new"),
        "-header:bar,headers" => ("current", "FOO axb FooBar fo orderId a.b xxx", "bar barn new"),
        "-headers,header:foo" => ("current", "FOO", "bar barn axb new"),
        "--header:bar" => ("stashed", "FOO axb FooBar fo orderId a.b xxx", "barn new"),
        "--header:bar*" => ("stashed", "FOO axb FooBar fo orderId a.b xxx", "new"),
        "-body,--header:bar" => ("current", "FOO axb FooBar fo orderId a.b xxx", "barn new"),
        "body,--header:bar" => ("stashed", "", "FOO barn axb new"),
        "body,--headers" => ("stashed", "", ""),
        "-body,-headers" => ("current", "", "FOO bar barn axb new"),
        "attachments" => ("stashed", "FOO bar axb FooBar fo orderId a.b xxx", "barn new"),
        "body,attachments" => ("stashed", "", "FOO bar barn axb new"),
        "body,-attachments" => ("stashed", "", "FOO bar barn axb new"),
    };
    for (filter, route, expected) in cases {
        assert_merges(filter, route, expected).await;
    }
}

#[tokio::test]
async fn a_repeated_header_comes_back_with_all_its_values() {
    let running = Running::route(route! {
        from("direct:in").claim_check(Set, "${exchangeId}").set_header("via", "c")
            .claim_check(GetAndRemove, body(), filter = "*")
    })
    .await;
    let mut sent = Message::new("payload");
    sent.headers.append("via", "a");
    sent.headers.append("via", "b");
    assert_eq!(running.send(sent.clone()).await.unwrap().input, sent);
}
