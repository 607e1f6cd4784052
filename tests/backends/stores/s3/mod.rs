mod reading;
mod refusals;
mod rights;
mod source_contract;

use std::sync::Arc;

use camel_runtime::contract;
use camel_runtime::object_store::aws::AmazonS3Builder;
use camel_runtime::object_store::path::Path;
use camel_runtime::object_store::{Attribute, ObjectStoreExt, RetryConfig};
use camel_runtime::prelude::*;
use support::servers::{S3, free_port};
use support::{Running, is_full_size, or_skip, with_id, worker};

use crate::{RETENTION, noise};

#[tokio::test(flavor = "multi_thread")]
async fn it_keeps_its_contract() {
    let port = or_skip!(S3::shared()).port;
    let settings =
        |namespace| ObjectStoreClaimCheckRepository::builder(S3::bucket(port), namespace);
    contract::claim_check_repository(Arc::new(settings("shop").connect().await.unwrap())).await;
    contract::claim_check_retention(
        Arc::new(settings("../é").retention(RETENTION).connect().await.unwrap()),
        RETENTION,
    )
    .await;
}

#[tokio::test]
async fn of_fifty_readers_in_two_processes_one_wins() {
    let port = or_skip!(S3::shared()).port;
    let payloads =
        ObjectStoreClaimCheckRepository::connect(S3::bucket(port), "processes").await.unwrap();
    let mut workers = [worker!("race", port), worker!("race", port)];
    assert_eq!(workers.each_mut().map(support::Worker::next_line), ["ready"; 2]);
    for _ in 0..3 {
        payloads.set("prize", Message::new("payload")).await.unwrap();
        for worker in &mut workers {
            worker.tell("prize");
        }
        let mut results = workers.each_mut().map(support::Worker::next_line);
        results.sort();
        assert_eq!(results, ["0 25", "1 24"]);
    }
}

#[tokio::test]
async fn a_large_body_goes_there_and_back_in_bounded_memory() {
    let mebibytes = if is_full_size() { 2048 } else { 160 };
    let mut worker = worker!("round-trip", or_skip!(S3::shared()).port, mebibytes);
    assert_eq!(worker.next_line(), "true");
    let peak = worker.next_line().parse::<usize>().unwrap() / 1024;
    println!("{mebibytes} MiB went to S3 and back in {peak} MiB");
    assert!(peak < 128);
}

#[tokio::test]
async fn a_wrong_key_is_refused_at_once_and_not_shown() {
    let settings = S3::settings(or_skip!(S3::shared()).port)
        .with_bucket_name("camel")
        .with_secret_access_key("hunter2");
    let error = ObjectStoreClaimCheckRepository::connect(settings.build().unwrap(), "shop")
        .await
        .unwrap_err();
    assert!(
        error.to_string().contains("403") && !format!("{error:?}").contains("hunter2"),
        "{error}"
    );
}

async fn sink(settings: AmazonS3Builder) -> Running {
    let context = CamelContext::new();
    context.register_connection("s3", settings).unwrap();
    Running::on(context, [route! { from("direct:in").to("s3:camel?key=out/${header.id}") }]).await
}

#[tokio::test]
async fn the_sink_writes_each_body_under_a_key_that_stays_in_its_folder() {
    let port = or_skip!(S3::shared()).port;
    let (running, bucket) = (sink(S3::settings(port)).await, S3::bucket(port));
    let read = async |name: &str| {
        bucket
            .get(&Path::parse(format!("out/{name}")).unwrap())
            .await
            .unwrap()
            .bytes()
            .await
            .unwrap()
    };
    for (id, name) in [
        ("a b?#é", "a b?#é"),
        ("../x", "..%2Fx"),
        ("..", "%2E%2E"),
        ("a\0", "a%00"),
        ("%2F", "%252F"),
    ] {
        running.send(with_id(id, id)).await.unwrap();
        assert_eq!(read(name).await, id);
    }
    for length in [0, 16 << 20, (16 << 20) + 1] {
        let (bytes, streamed) = noise(length);
        running.send(streamed.with_header("id", "stream")).await.unwrap();
        assert!(read("stream").await == bytes);
    }
    for length in [10, (8 << 20) + 1] {
        let Body::Stream(stream) = noise(length).1.body else { panic!("expected a stream") };
        running
            .send(Message::new(stream.with_media_type("image/png")).with_header("id", "typed"))
            .await
            .unwrap();
        let attributes = bucket.get(&"out/typed".into()).await.unwrap().attributes;
        assert_eq!(attributes.get(&Attribute::ContentType), Some(&"image/png".into()));
    }
    for message in [Message::new("no id"), with_id("k".repeat(2000), "")] {
        assert!(matches!(running.send(message).await, Err(CamelError::InvalidMessage(_))));
    }
}

#[tokio::test]
async fn a_server_that_is_away_is_an_outage() {
    let once = RetryConfig { max_retries: 0, ..RetryConfig::default() };
    let sent = sink(S3::settings(free_port()).with_retry(once)).await.send(with_id(1, "")).await;
    assert!(matches!(sent, Err(CamelError::Unavailable(_))), "{sent:?}");
}

#[tokio::test]
async fn a_session_token_that_the_server_quotes_is_not_shown() {
    const REFUSAL: &str = "<?xml version=\"1.0\"?>\n<Error><Code>ExpiredToken</Code>\
        <Message>It has expired.</Message><Token-0>hunter2</Token-0></Error>";
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let refuse = async |_: String| (axum::http::StatusCode::BAD_REQUEST, REFUSAL);
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(refuse)).into_future());
    for error in [
        ObjectStoreClaimCheckRepository::connect(S3::bucket(port), "shop").await.unwrap_err(),
        sink(S3::settings(port)).await.send(with_id(1, "")).await.unwrap_err(),
    ] {
        let chain =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let shown = chain.map(|error| format!("{error} {error:?}")).collect::<Vec<_>>().concat();
        assert!(shown.contains("ExpiredToken") && !shown.contains("hunter2"), "{shown}");
    }
}

async fn start_fault(settings: AmazonS3Builder, bucket: &str) -> String {
    let context = CamelContext::new();
    context.register_connection("s3", settings).unwrap();
    context.add_route(route! { from("direct:in").to(endpoint::S3::new(bucket)) }).unwrap();
    context.start().await.unwrap_err().to_string()
}

#[tokio::test]
async fn start_refuses_a_bucket_that_the_client_would_not_write_to() {
    let settings = || S3::settings(free_port());
    for (settings, bucket) in [
        (settings(), "two words"),
        (settings().with_url("s3://other"), "archive"),
        (settings().with_virtual_hosted_style_request(true), "archive"),
    ] {
        assert!(start_fault(settings, bucket).await.contains("bucket"), "{bucket}");
    }
}

#[tokio::test]
async fn settings_that_would_panic_the_client_are_refused_at_once_and_not_shown() {
    let port = free_port();
    let settings = || S3::settings(port);
    for (settings, cause) in [
        (settings().with_token("hunter2\n"), "session token"),
        (settings().with_access_key_id("hunter2\r\n"), "access key id"),
        (settings().with_region("hunter2\n"), "region"),
        (settings().with_endpoint(format!("127.0.0.1:{port}")), "endpoint"),
        (settings().with_endpoint(format!("http://127.0.0.1:{port}\n")), "endpoint"),
        (settings().with_endpoint("http://127.0.0.1:99999"), "endpoint"),
    ] {
        let store = settings.clone().with_bucket_name("camel").build().unwrap();
        let error = ObjectStoreClaimCheckRepository::connect(store, "shop").await.unwrap_err();
        let shown = error.to_string();
        assert!(shown.contains("line break") && !shown.contains("hunter2"), "{cause}: {shown}");

        let shown = start_fault(settings, "camel").await;
        assert!(shown.contains(cause) && !shown.contains("hunter2"), "{shown}");
    }
    let spaced = AmazonS3Builder::new().with_region("eu west");
    assert!(start_fault(spaced, "camel").await.contains("region"));
}

#[tokio::test]
async fn a_large_stream_is_written_under_a_key_that_reads_like_an_error() {
    let port = or_skip!(S3::shared()).port;
    let (bytes, _) = noise(9 << 20);
    let stream = camel_runtime::BodyStream::once(std::io::Cursor::new(bytes.clone()), 10 << 20);
    sink(S3::settings(port))
        .await
        .send(Message::new(stream).with_header("id", "SlowDown.mp4"))
        .await
        .unwrap();
    let written = S3::bucket(port).get(&Path::from("out/SlowDown.mp4")).await.unwrap();
    assert!(written.bytes().await.unwrap() == bytes);
}
