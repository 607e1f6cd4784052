//! No URL leaves its base, whatever a message or a redirect says.
//!
//! The sink's proxy is a server on loopback. It sees the whole URL of each request, and no name is looked
//! up, even one that a fault let through.

use camel_runtime::HttpClient;
use camel_runtime::prelude::*;
use fastrand::Rng;
use support::{Logs, Running, is_full_size};

use crate::partner::{Partner, answer};

const BASE: &str = "http://api.invalid/shop/v1";

const NEAR_THE_SERVER: &[&str] = &[
    "https://api.invalid",
    "ftp://api.invalid",
    "blob:http://api.invalid",
    "http://api.invalid:8080",
    "http://api.invalid:800",
    "http://api.invalid.",
    "http://api.invalid.other.invalid",
    "http://api.invalidx.invalid",
    "http://xapi.invalid",
    "http://sub.api.invalid",
    "http://api.invalid@other.invalid",
    "http://api.invalid:80@other.invalid",
    "http://api.invalid%2f@other.invalid",
    "http://user@api.invalid",
    "http://:password@api.invalid",
    "http://other.invalid\\@api.invalid",
    "http://other.invalid#@api.invalid",
    "http://other.invalid?@api.invalid",
    "//other.invalid",
    "/\\other.invalid",
    "\\\\other.invalid",
    "/\t/other.invalid",
    " //other.invalid",
    "https:other.invalid",
];
const THE_SERVER: &[&str] =
    &["", "http://api.invalid", "HTTP://API.Invalid", "http://api.invalid:80", "//%61pi.invalid"];
const NEAR_THE_PATH: &[&str] =
    &["/", "/shop", "/shop/v10", "/shop/v1x", "/shop/V1", "/SHOP/v1", "/shop%2fv1", "//shop/v1"];
const SEPARATORS: &[&str] = &["/", "/", "/", "/", "\\", "%2f", "%5C", "%252F", "//", ""];
const DOTS: &[&str] = &[
    ".",
    "..",
    "%2e",
    "%2e%2E",
    ".%2e",
    "%252e%252e",
    "%25252e.",
    "..;x",
    "..%3b",
    ".\t.",
    ".. ",
    "..%00",
    "..%20",
    "..%3f",
];
const NAMES: &[&str] =
    &["a", "v1", "shop", "admin", "...", "a..b", "é", "a b", "%", "@", "?q", "#f"];

fn pick(random: &mut Rng, list: &[&'static str]) -> &'static str {
    list[random.usize(..list.len())]
}

fn segments(random: &mut Rng) -> String {
    let mut path = String::new();
    for index in 0..random.usize(1..5) {
        if index > 0 {
            path.push_str(pick(random, SEPARATORS));
        }
        let list = if random.u8(..3) == 0 { DOTS } else { NAMES };
        path.push_str(pick(random, list));
    }
    path
}

fn url(random: &mut Rng) -> String {
    if random.u8(..8) == 0 {
        return segments(random);
    }
    let servers = if random.u8(..3) == 0 { NEAR_THE_SERVER } else { THE_SERVER };
    let start = if random.u8(..4) == 0 { pick(random, NEAR_THE_PATH) } else { "/shop/v1" };
    [pick(random, servers), start, pick(random, SEPARATORS), &segments(random)].concat()
}

fn seeds() -> std::ops::Range<u64> {
    0..if is_full_size() { 50_000 } else { 1000 }
}

/// Whether a server that decodes the path any number of times, and then resolves its dots, stays under
/// `start`. It shares no code with the sink.
fn stays_under(start: &str, line: &str) -> bool {
    let target = line.strip_prefix("GET ").and_then(|it| it.split('?').next());
    let Some(rest) = target.and_then(|it| it.strip_prefix(start)) else { return false };
    if !rest.is_empty() && !rest.starts_with('/') {
        return false;
    }
    let mut path = rest.to_lowercase();
    (0..6).all(|_| {
        let mut depth = 0;
        for segment in path.split(['/', '\\']) {
            match segment.split([';', '?', '\0']).next().unwrap().trim() {
                ".." if depth == 0 => return false,
                ".." => depth -= 1,
                "" | "." => {}
                _ => depth += 1,
            }
        }
        for character in "./\\;? \t\0%".chars() {
            path = path.replace(&format!("%{:02x}", u32::from(character)), &character.to_string());
        }
        true
    })
}

/// Sends each text as the header `to`, and checks every request that the route makes. With `is_redirect`
/// the text comes back as the `Location` of the route's first request.
async fn assert_stays_under(
    start: &str,
    route: Route,
    is_redirect: bool,
    text: fn(&mut Rng) -> String,
) {
    let _quiet = Logs::capture();
    let (seen, mut lines) = tokio::sync::mpsc::unbounded_channel();
    let proxy = Partner::deciding(move |calls| {
        let call = calls.last().unwrap();
        seen.send(call.line.clone()).unwrap();
        let mut response = answer(200, &[], "");
        if call.line.ends_with("/redirect") {
            *response.status_mut() = 307.try_into().unwrap();
            response.headers_mut().insert("location", call.headers["to"].clone());
        }
        response
    })
    .await;
    let context = CamelContext::new();
    context.set_property("api", BASE);
    context.register_connection("proxy", HttpClient::new().proxy(proxy.url(""))).unwrap();
    let running = Running::on(context, [route]).await;

    let mut accepted = 0;
    for seed in seeds() {
        let text = text(&mut Rng::with_seed(seed));
        let result = running.send(Message::default().with_header("to", &text)).await;
        let made: Vec<String> = std::iter::from_fn(|| lines.try_recv().ok()).collect();
        let case = format!("seed {seed}: {text:?} gave {made:?}");
        assert!(made.iter().all(|line| stays_under(start, line)), "{case}");
        // A redirect to a fragment leads back to the same request, until the sink gives up.
        let others = made.iter().filter(|line| !line.ends_with("/redirect")).count();
        assert_eq!(others, usize::from(result.is_ok()), "{case}");
        match result {
            Ok(_) => accepted += 1,
            Err(CamelError::InvalidMessage(_)) if !is_redirect => {}
            Err(error) => assert_eq!(error.find::<HttpError>().unwrap().status, 307, "{case}"),
        }
    }
    let all = seeds().end;
    assert!((all / 10..all * 9 / 10).contains(&accepted), "{accepted} of {all} were accepted");
}

#[tokio::test]
async fn a_url_from_the_message_stays_under_its_base() {
    let route = route! { from("direct:in").to_url("${header.to}", under = ["{{api}}"], connection = "proxy") };
    assert_stays_under(BASE, route, false, url).await;
}

#[tokio::test]
async fn segments_from_the_message_stay_under_the_text_before_them() {
    let start = format!("{BASE}/rest");
    let route =
        route! { from("direct:in").to_url("{{api}}/rest/${*header.to}", connection = "proxy") };
    assert_stays_under(&start, route, false, segments).await;
    let route =
        route! { from("direct:in").to_url("{{api}}/rest/${header.to}", connection = "proxy") };
    assert_stays_under(&start, route, false, segments).await;
}

#[tokio::test]
async fn a_redirect_stays_under_its_base() {
    let route = route! { from("direct:in").to_url("{{api}}/redirect", follow_redirects = true, connection = "proxy") };
    assert_stays_under(BASE, route, true, url).await;
}

#[test]
fn the_check_of_these_tests_sees_a_way_out() {
    for rest in ["0/a", "/../a", "/a/..%2F..%2fb", "/%252e%252e", "/..;x/a", "/a\\..\\.."] {
        assert!(!stays_under(BASE, &format!("GET {BASE}{rest}")), "{rest}");
    }
    assert!(stays_under(BASE, &format!("GET {BASE}/a/..%2Fb?../..")));
}

#[tokio::test]
async fn another_port_of_the_same_host_is_never_called() {
    let other = Partner::answering([answer(200, &[], "")]).await;
    let location = format!("location: {}", other.url("/v1/a"));
    let partner = Partner::answering([answer(307, &[&location], "")]).await;
    let route = route! { from("direct:in").to_url("${body}", under = ["{{api}}"], follow_redirects = true) };
    let running = Running::on(partner.context(), [route]).await;
    for url in [other.url("/v1/a"), format!("http://{}@{}/v1/a", partner.address, other.address)] {
        let error = running.send(Message::new(url)).await.unwrap_err();
        assert!(matches!(error, CamelError::InvalidMessage(_)), "{error}");
    }
    let error = running.send(Message::new(partner.url("/v1/a"))).await.unwrap_err();
    assert_eq!(error.find::<HttpError>().unwrap().status, 307);
    assert_eq!((partner.calls().len(), other.calls().len()), (1, 0));
}
