//! The `s3:` source, and `poll_enrich` from a bucket.

use std::sync::Arc;

use camel_runtime::ErrorClass;
use camel_runtime::object_store::path::Path;
use camel_runtime::object_store::{ObjectStore, ObjectStoreExt};
use camel_runtime::prelude::*;
use serde_json::json;
use support::servers::{S3, arrived, eventually};
use support::{Fault, Faulty, Logs, Running, bodies, or_skip, with_id};
use tokio_stream::StreamExt;

use super::rights::manage;
use crate::{loaded, noise};

async fn put(port: u16, key: &str, body: impl Into<Vec<u8>>) {
    S3::bucket(port).put(&Path::parse(key).unwrap(), body.into().into()).await.unwrap();
}

async fn keys_under(port: u16, folder: &str) -> Vec<String> {
    let listed = S3::bucket(port).list(Some(&folder.into()));
    let mut keys: Vec<_> =
        listed.map(|object| object.unwrap().location.to_string()).collect().await;
    keys.sort();
    keys
}

fn connected(port: u16) -> CamelContext {
    let context = CamelContext::new();
    context.register_connection("s3", S3::settings(port)).unwrap();
    context
}

async fn start(port: u16, keys: &Arc<MemoryIdempotentRepository>, route: Route) -> CamelContext {
    let context = connected(port);
    context.register_idempotent_repository("keys", keys.clone()).unwrap();
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    context
}

async fn until_idle(context: &CamelContext) {
    let depth = async || context.health().await.checks[0].backlog.as_ref()?.depth;
    eventually("nothing was left", async || depth().await == Some(0)).await;
}

#[tokio::test]
async fn objects_that_succeed_are_moved_and_the_others_stay() {
    let port = or_skip!(S3::shared()).port;
    for key in ["a b%.csv", "bad.csv", "other.txt", "sub/c.csv"] {
        put(port, &format!("moving/{key}"), key).await;
    }
    put(port, "moving/empty.csv", "").await;
    put(port, "moving-not/d.csv", "d").await;
    let route = route! {
        from("s3:camel?prefix=moving/&suffix=.csv&recursive=true&move_to=moving/done&repository=keys&poll=20ms")
            .allow(replaced_object)
            .validate("${body} != 'bad.csv'")
            .set_body("${header.CamelAwsS3Key} ${header.CamelAwsS3ContentLength} ${body}")
            .to("mock:out")
    };
    let context = start(port, &Arc::default(), route).await;
    let left = ["bad.csv", "done/a b%.csv", "done/empty.csv", "done/sub/c.csv", "other.txt"];
    let left = left.map(|key| format!("moving/{key}"));
    eventually("they were moved", async || keys_under(port, "moving").await == left).await;
    let mut read = bodies(&context.mock("out"));
    read.sort();
    assert_eq!(
        read,
        ["moving/a b%.csv 8 a b%.csv", "moving/empty.csv 0 ", "moving/sub/c.csv 9 sub/c.csv"]
    );
    assert!(context.health().await.is_ready());
}

#[tokio::test]
async fn two_sources_read_each_kept_object_once_and_again_when_it_changes() {
    let port = or_skip!(S3::shared()).port;
    let names: Vec<String> = (0..10).map(|number| number.to_string()).collect();
    for name in &names {
        put(port, &format!("keeping/{name}"), name.as_str()).await;
    }
    put(port, "keeping/sub/deeper", "").await;
    let keys = Arc::default();
    let route = || {
        route! {
            from("s3:camel?prefix=keeping&keep=true&repository=keys&poll=20ms")
                .allow(forgotten_file)
                .to("mock:out")
        }
    };
    let mut read = Vec::new();
    for context in [start(port, &keys, route()).await, start(port, &keys, route()).await] {
        until_idle(&context).await;
        context.stop().await.unwrap();
        read.extend(bodies(&context.mock("out")));
    }
    read.sort();
    assert_eq!(read, names);

    put(port, "keeping/7", "x").await;
    let context = start(port, &keys, route()).await;
    until_idle(&context).await;
    assert_eq!(bodies(&context.mock("out")), ["x"]);
    assert_eq!(keys_under(port, "keeping").await.len(), 11);
}

#[tokio::test]
async fn an_object_that_is_replaced_during_its_exchange_is_not_deleted_unread() {
    let port = or_skip!(S3::shared()).port;
    put(port, "replaced/a", "old").await;
    let route = route! {
        from("s3:camel?prefix=replaced&delete=true&repository=keys&poll=20ms")
            .allow(replaced_object)
            .to("mock:out")
            .filter("${body} == 'old'") { .set_body("new").to("s3:camel?key=replaced/a") }
    };
    let context = start(port, &Arc::default(), route).await;
    assert_eq!(arrived(&context, "out", 2).await, ["old", "new"]);
    eventually("it was deleted", async || keys_under(port, "replaced").await.is_empty()).await;
}

#[tokio::test]
async fn deleting_or_moving_is_a_hazard_and_keeping_is_not() {
    let port = or_skip!(S3::shared()).port;
    let source = || endpoint::S3::new("camel").prefix("never-filled").repository("keys");
    for (source, hazard) in [
        (source().delete(true), "replaced_object"),
        (source().move_to("done"), "replaced_object"),
        (source().keep(true), "forgotten_file"),
    ] {
        let logs = Logs::capture();
        let route = route! { from(source).dead_letter("log:failed").stop() };
        start(port, &Arc::default(), route).await.stop().await.unwrap();
        assert_eq!(logs.hazards(), [hazard]);
    }
}

#[tokio::test]
async fn an_object_whose_lease_may_have_lapsed_is_not_deleted() {
    let port = or_skip!(S3::shared()).port;
    put(port, "lapsed/a", "a").await;
    let keys = Faulty::over(MemoryIdempotentRepository::new());
    keys.fail("renew", Fault::Outage, usize::MAX);
    let context = connected(port);
    context.register_idempotent_repository("keys", keys).unwrap();
    let route = route! {
        from("s3:camel?prefix=lapsed&delete=true&repository=keys&poll=20ms&lease=300ms")
            .allow(replaced_object)
            .to("mock:out")
            .delay("310ms")
    };
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    let out = context.mock("out");
    eventually("it was taken again", async || bodies(&out).len() > 1).await;
    context.stop().await.unwrap();
    assert_eq!(keys_under(port, "lapsed").await, ["lapsed/a"]);
}

#[tokio::test]
async fn a_forbidden_key_counts_an_attempt_if_the_message_chose_it_and_the_bucket_is_fine() {
    let port = or_skip!(S3::shared()).port;
    let statement = json!({
        "Effect": "Deny",
        "Principal": "*",
        "Action": ["s3:GetObject"],
        "Resource": ["arn:aws:s3:::one-denied/secret"],
    });
    let policy = json!({ "Version": "2012-10-17", "Statement": [statement] });
    manage(port, "PUT /one-denied", "").await;
    manage(port, "PUT /one-denied?policy", &policy.to_string()).await;

    let chosen = || route! { from("direct:in").poll_enrich("s3:one-denied?key=${header.id}") };
    let fixed = route! { from("direct:in").poll_enrich("s3:one-denied?key=secret") };
    let wrong_key = S3::settings(port).with_secret_access_key("wrong");
    for (settings, route, class) in [
        (S3::settings(port), chosen(), ErrorClass::FailedAttempt),
        (S3::settings(port), fixed, ErrorClass::Outage),
        (wrong_key, chosen(), ErrorClass::Outage),
    ] {
        let context = CamelContext::new();
        context.register_connection("s3", settings).unwrap();
        let running = Running::on(context, [route]).await;
        let error = running.send(with_id("secret", "")).await.unwrap_err();
        assert!(format!("{error:?}").contains("403"), "{error:?}");
        assert_eq!(error.class(), class, "{error}");
    }
}

#[tokio::test]
async fn poll_enrich_reads_what_the_sink_wrote_and_stays_in_its_folder() {
    let port = or_skip!(S3::shared()).port;
    put(port, "enrich/sub/a.json", "deep").await;
    put(port, "enrich-outside", "no").await;
    let by_key = route! {
        from("direct:in")
            .to("s3:camel?key=enrich/${header.id}")
            .set_body("lost")
            .poll_enrich("s3:camel?key=enrich/${header.id}")
            .to("mock:out")
    };
    let running = Running::on(connected(port), [by_key]).await;
    assert_eq!(running.reply(with_id("../enrich-outside", "written")).await, "written");

    let by_path = route! { from("direct:in").poll_enrich("s3:camel?path=enrich/${header.id}").to("mock:out") };
    let running = Running::on(connected(port), [by_path]).await;
    let message = running.send(with_id("sub/a.json", "")).await.unwrap().input;
    assert_eq!(support::text(&message), "deep");
    for (id, class) in [
        ("../enrich-outside", ErrorClass::MessageFault),
        ("sub//a.json", ErrorClass::MessageFault),
        ("%2E%2E/enrich-outside", ErrorClass::FailedAttempt),
        ("..\\enrich-outside", ErrorClass::MessageFault),
        ("missing", ErrorClass::FailedAttempt),
    ] {
        let error = running.send(with_id(id, "")).await.unwrap_err();
        assert_eq!(error.class(), class, "{id}: {error}");
    }
}

#[tokio::test]
async fn an_optional_object_may_be_missing_and_its_bucket_may_not() {
    let port = or_skip!(S3::shared()).port;
    let from = async |bucket: &str| {
        let source = endpoint::S3::new(bucket).key("never-written");
        let route = route! { from("direct:in").poll_enrich(source, optional = true) };
        Running::on(connected(port), [route]).await.send(Message::new("request")).await
    };
    assert_eq!(from("camel").await.unwrap().input.body, Body::Empty);
    assert_eq!(from("no-such-bucket").await.unwrap_err().class(), ErrorClass::Outage);
}

#[tokio::test]
async fn a_large_object_streams_and_is_never_a_mix_of_two_versions() {
    use tokio::io::AsyncReadExt;
    let port = or_skip!(S3::shared()).port;
    let (bytes, _) = noise((8 << 20) + 1);
    put(port, "large", bytes.clone()).await;
    let route = route! { from("direct:in").poll_enrich("s3:camel?key=large&max_body=1KiB") };
    let running = Running::on(connected(port), [route]).await;
    let read = async || running.send(Message::default()).await.unwrap().input;
    assert!(matches!(loaded(&read().await).await, Err(CamelError::LimitExceeded(_))));

    let message = read().await;
    let Body::Stream(stream) = &message.body else { panic!("expected a stream") };
    let mut whole = Vec::new();
    stream.open().await.unwrap().read_to_end(&mut whole).await.unwrap();
    assert!(whole == bytes);
    put(port, "large", vec![0; bytes.len()]).await;
    assert_eq!(loaded(&message).await.unwrap_err().class(), ErrorClass::Outage);
}
