//! Reading a file in mid-route.

use std::path::Path;
use std::{fs, io};

use camel_runtime::ErrorClass;
use camel_runtime::prelude::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde::{Deserialize, Serialize};
use support::{Running, start_faults, text, with_id};
use tempfile::TempDir;

/// The folder `in` of the result has `a.json` and `sub/b.txt`. Beside it lies `outside`.
async fn reading(route: Route) -> (Running, TempDir) {
    let top = TempDir::new().unwrap();
    fs::create_dir_all(top.path().join("in/sub")).unwrap();
    for (name, content) in
        [("in/a.json", r#"{"cents":5}"#), ("in/sub/b.txt", "b"), ("outside", "no")]
    {
        fs::write(top.path().join(name), content).unwrap();
    }
    let context = CamelContext::new();
    context.set_property("in", top.path().join("in").display());
    context.set_property("top", top.path().display());
    (Running::on(context, [route]).await, top)
}

fn by_id() -> Route {
    route! { from("direct:in").poll_enrich("file:{{in}}?file_name=${header.id}").to("mock:out") }
}

#[tokio::test]
async fn the_file_becomes_the_body_and_all_else_stays() {
    let (running, top) = reading(by_id()).await;
    let message = running.send(with_id("a.json", "request")).await.unwrap().input;
    assert_eq!(text(&message), r#"{"cents":5}"#);
    assert_eq!(message.body.media_type(), Some("application/json"));
    assert_eq!(message.headers.iter().count(), 1);
    assert_eq!(running.reply(with_id("sub/b.txt", "")).await, "b");
    assert_eq!(fs::read_dir(top.path().join("in")).unwrap().count(), 2);
}

#[tokio::test]
async fn a_missing_file_is_an_error_that_names_it_and_a_missing_folder_an_outage() {
    let (running, top) = reading(by_id()).await;
    for name in ["c.json", "a.json/c", "other/c"] {
        let error = running.send(with_id(name, "")).await.unwrap_err();
        assert_eq!(error.find::<io::Error>().unwrap().kind(), io::ErrorKind::NotFound);
        assert_eq!(error.class(), ErrorClass::FailedAttempt);
        assert!(error.to_string().contains(name), "{error}");
    }
    fs::remove_dir_all(top.path().join("in")).unwrap();
    let error = running.send(with_id("a.json", "")).await.unwrap_err();
    assert_eq!(error.class(), ErrorClass::Outage, "{error}");
}

#[tokio::test]
async fn an_optional_file_may_be_missing_and_its_folder_may_not() {
    let (running, top) = reading(route! {
        from("direct:in").strict().headers("id")
            .poll_enrich("file:{{in}}?file_name=${header.id}", optional = "{{optional:true}}")
            .set_body("${exchangeProperty.CamelPollEnrichFound}:${body}")
    })
    .await;
    assert_eq!(running.reply(with_id("sub/b.txt", "request")).await, "true:b");
    assert_eq!(running.reply(with_id("c", "request")).await, "false:");
    fs::remove_dir_all(top.path().join("in")).unwrap();
    running.send(with_id("c", "")).await.unwrap_err();
}

#[tokio::test]
async fn start_refuses_a_folder_that_is_missing_and_does_not_make_it() {
    let top = TempDir::new().unwrap();
    let missing = endpoint::File::new(top.path().join("typo")).file_name("a");
    let route = route! { from("direct:in").poll_enrich(missing, optional = true) };
    let faults = start_faults([route]).await;
    assert!(faults[0].contains("cannot use the folder"), "{faults:?}");
    assert_eq!(fs::read_dir(&top).unwrap().count(), 0);
}

#[tokio::test]
async fn combine_gets_the_loaded_file_with_its_headers_and_only_if_there_is_one() {
    let (running, _top) = reading(route! {
        from("direct:in").poll_enrich("file:{{in}}?file_name=${header.id}", optional = true, combine = |order, file| {
            let length: u64 = file.headers.parse("CamelFileLength")?;
            order.body = format!("{} {} {length}", text(order), text(&file)).into();
            Ok(())
        })
    })
    .await;
    assert_eq!(running.reply(with_id("sub/b.txt", "order")).await, "order b 1");
    assert_eq!(running.reply(with_id("c", "order")).await, "order");
}

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    shop: String,
    count: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Price {
    cents: u64,
}

#[tokio::test]
async fn a_typed_body_names_the_file_and_is_combined_with_it() {
    let order = || Message::new(r#"{"shop":"a","count":3}"#);
    let (running, _top) = reading(route! {
        from("direct:in")
            .body_as(Order)
            .poll_enrich("file:{{in}}?file_name=${body.shop}.json", reply = Price, combine = |order, price| order.count * price.cents)
    })
    .await;
    assert_eq!(running.reply(order()).await, "15");

    let (running, _top) = reading(route! {
        from("direct:in")
            .body_as(Order)
            .poll_enrich("file:{{in}}?file_name=${body.shop}.json")
            .body_as(Price)
            .map(|price| price.cents)
    })
    .await;
    assert_eq!(running.reply(order()).await, "5");
}

#[tokio::test]
async fn a_file_over_max_body_streams_and_is_not_loaded() {
    let (running, top) = reading(route! {
        from("direct:in")
            .poll_enrich("file:{{in}}?file_name=a.json&max_body=4B")
            .to("file:{{top}}?file_name=copy")
            .set_body("loaded: ${body}")
    })
    .await;
    let sent = running.send(Message::default()).await;
    assert!(matches!(sent, Err(CamelError::LimitExceeded(_))), "{sent:?}");
    assert_eq!(fs::read_to_string(top.path().join("copy")).unwrap(), r#"{"cents":5}"#);
}

#[cfg(unix)]
#[tokio::test]
async fn no_link_is_followed_and_a_folder_is_no_file() {
    let (running, top) = reading(by_id()).await;
    std::os::unix::fs::symlink(top.path(), top.path().join("in/up")).unwrap();
    std::os::unix::fs::symlink("../outside", top.path().join("in/link")).unwrap();
    for (name, cause) in [("up/outside", "a link"), ("link", "a link"), ("sub", "plain file")] {
        let error = running.send(with_id(name, "")).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(error.class(), ErrorClass::FailedAttempt);
    }
}

#[test]
fn no_name_leads_out_of_the_folder() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (running, top) = runtime.block_on(reading(by_id()));
    let absolute = |path: &Path| format!("{}/", path.display());
    let mut pieces =
        ["../", "..", "/", "./", "sub/", "\\", "%2e%2e/", "\u{fffd}\\x2E", "\0", "in/"]
            .map(String::from)
            .to_vec();
    pieces.push(absolute(top.path()));
    let config = Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(500)
    };
    let names = prop::collection::vec(prop::sample::select(pieces), 0..4);
    let ran = TestRunner::new(config).run(&names, |pieces| {
        let message = with_id(pieces.concat() + "outside", "");
        prop_assert!(runtime.block_on(running.send(message)).is_err());
        Ok(())
    });
    ran.unwrap();
}

#[tokio::test]
async fn a_stub_shows_the_name_refuses_a_bad_one_and_has_only_what_the_test_gives_it() {
    let context = CamelContext::new();
    let stub = context.stub("file:{{in}}").unwrap();
    stub.reply_with(|read| {
        if read.input.headers.parse::<String>("CamelFileName")? == "a.json" {
            read.input.body = "stubbed".into();
        }
        Ok(())
    });
    let running = Running::on(context, [by_id()]).await;
    assert_eq!(running.reply(with_id("a.json", "request")).await, "stubbed");
    let missing = running.send(with_id("b.json", "request")).await.unwrap_err();
    assert_eq!(missing.find::<io::Error>().unwrap().kind(), io::ErrorKind::NotFound);
    let refused = running.send(with_id("../a.json", "")).await;
    assert!(matches!(refused, Err(CamelError::InvalidMessage(_))), "{refused:?}");
    let names: Vec<_> = stub.targets().into_iter().filter_map(|target| target.key).collect();
    assert_eq!(names, ["a.json", "b.json"]);
}
