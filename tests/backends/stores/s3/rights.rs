//! The actions that the manual lists are enough, and what is missing is an outage.

use std::sync::Arc;

use camel_runtime::ErrorClass;
use camel_runtime::object_store::ObjectStoreExt;
use camel_runtime::object_store::aws::AmazonS3;
use camel_runtime::prelude::*;
use serde_json::json;
use support::servers::{S3, begin_request, request};
use support::{Running, or_skip};
use tokio::io::AsyncReadExt;

use crate::{loaded, noise};

const LARGE: usize = 9 << 20;
const SINK: [&str; 2] = ["PutObject", "AbortMultipartUpload"];
/// What the repository needs beyond [`SINK`].
const REPOSITORY: [&str; 3] = ["GetObject", "DeleteObject", "ListBucket"];
/// The other actions on a bucket and its objects. The server's policies have no `NotAction`.
const NEVER_NEEDED: [&str; 8] = [
    "*Object?*",
    "*Bucket?*",
    "*Configuration",
    "CreateBucket",
    "DeleteBucket",
    "ListMultipart*",
    "ListParts",
    "Bypass*",
];

async fn manage(port: u16, line: &str, body: &str) {
    let answer = request(port, line, &[], body.as_bytes()).await.unwrap();
    assert!(answer.status < 300, "{answer:?}");
}

async fn new_bucket(port: u16, name: &str, denied: &[&str]) -> AmazonS3 {
    manage(port, &format!("PUT /{name}"), "").await;
    if !denied.is_empty() {
        let statement = json!({
            "Effect": "Deny",
            "Principal": "*",
            "Action": denied.iter().map(|action| format!("s3:{action}")).collect::<Vec<_>>(),
            "Resource": [format!("arn:aws:s3:::{name}"), format!("arn:aws:s3:::{name}/*")],
        });
        let policy = json!({ "Version": "2012-10-17", "Statement": [statement] });
        manage(port, &format!("PUT /{name}?policy"), &policy.to_string()).await;
    }
    // The server is slow over a bucket's first write, and fails the writers that wait beside it.
    manage(port, &format!("PUT /{name}/first"), "yes").await;
    S3::settings(port).with_bucket_name(name).build().unwrap()
}

#[test]
fn the_manual_lists_these_actions() {
    let manual = include_str!("../../../../docs/object-storage.md");
    let mut listed: Vec<&str> =
        manual.split('`').filter_map(|word| word.strip_prefix("s3:")).collect();
    listed.retain(|action| action.starts_with(char::is_uppercase));
    assert_eq!(listed, [&SINK[..], &REPOSITORY].concat());
}

#[tokio::test]
async fn the_sink_needs_only_to_write() {
    let port = or_skip!(S3::shared()).port;
    let bucket = new_bucket(port, "write-only", &[&NEVER_NEEDED[..], &REPOSITORY].concat()).await;
    let context = CamelContext::new();
    context.register_connection("s3", S3::settings(port)).unwrap();
    let running = Running::on(context, [route! { from("direct:in").to("s3:write-only") }]).await;
    running.send(Message::new("small")).await.unwrap();
    running.send(noise(LARGE).1).await.unwrap();

    let error = ObjectStoreClaimCheckRepository::connect(bucket, "shop").await.unwrap_err();
    assert!(format!("{error:?}").contains("AccessDenied"), "{error:?}");
}

#[tokio::test]
async fn the_repository_needs_no_other_action() {
    let port = or_skip!(S3::shared()).port;
    let bucket = new_bucket(port, "least", &NEVER_NEEDED).await;
    // After this refusal the server keeps the connection for two minutes, so only the status is read.
    let denied = b"GET /least/first?tagging HTTP/1.1\r\nHost: test\r\n\r\n";
    let mut status = [0; 12];
    begin_request(port, denied).await.unwrap().read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 403");
    let payloads =
        Arc::new(ObjectStoreClaimCheckRepository::connect(bucket, "shop").await.unwrap());
    payloads.set("a", Message::new("replaced")).await.unwrap();
    payloads.set("a", noise(LARGE).1).await.unwrap();
    assert_eq!(loaded(&payloads.get_and_remove("a").await.unwrap()).await.unwrap().len(), LARGE);
    payloads.push("a", Message::new("top")).await.unwrap();
    assert_eq!(payloads.pop("a").await.unwrap(), Message::new("top"));
    payloads.set("b", Message::new("removed")).await.unwrap();
    payloads.remove("b").await.unwrap();
    assert!(matches!(payloads.get("b").await, Err(CamelError::RouteError(_))));
}

#[tokio::test]
async fn a_bucket_that_has_gone_is_an_outage() {
    let port = or_skip!(S3::shared()).port;
    let bucket = new_bucket(port, "gone", &[]).await;
    bucket.delete(&"first".into()).await.unwrap();
    let payloads = ObjectStoreClaimCheckRepository::connect(bucket, "shop").await.unwrap();
    payloads.set("a", noise(LARGE).1).await.unwrap();
    let large = payloads.get("a").await.unwrap();
    manage(port, "DELETE /gone", "").await;
    for error in [payloads.get("a").await.unwrap_err(), loaded(&large).await.unwrap_err()] {
        assert_eq!(error.class(), ErrorClass::Outage, "{error:?}");
    }
}
