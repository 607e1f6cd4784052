//! The contract for sources, on a prefix whose objects are deleted. `rights.rs` has the sink's rules.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::backend::contract::{self, Server};
use camel_runtime::object_store::ObjectStore;
use camel_runtime::prelude::*;
use camel_runtime::template;
use serde_json::json;
use support::servers::S3;

use super::rights::manage;

struct Prefixes {
    port: u16,
    /// The server is slow to make a bucket, so only the rules that change one have their own.
    bucket: &'static str,
    keys: Arc<MemoryIdempotentRepository>,
}

const SHARED: &str = "camel";

fn prefixes_in(bucket: &'static str) -> Option<Arc<Prefixes>> {
    Some(Arc::new(Prefixes { port: S3::shared()?.port, bucket, keys: Arc::default() }))
}

impl Server for Prefixes {
    type Source = endpoint::S3;
    type Sink = endpoint::S3;

    async fn context(&self, queue: &str) -> CamelContext {
        let context = CamelContext::new();
        context.set_property("queue", queue);
        context.register_connection("s3", S3::settings(self.port)).unwrap();
        context.register_idempotent_repository("keys", self.keys.clone()).unwrap();
        context
    }

    fn source(&self, queue: &str, prefetch: usize, redelivery_delay: Duration) -> endpoint::S3 {
        let source = endpoint::S3::new(self.bucket).prefix(queue).delete(true).repository("keys");
        source.lease(self.timeout()).prefetch(prefetch).poll(redelivery_delay)
    }

    fn sink(&self, _: &str) -> endpoint::S3 {
        endpoint::S3::new(self.bucket).key(template!("{{queue}}/${exchangeId}"))
    }

    fn timeout(&self) -> Duration {
        Duration::from_millis(800)
    }

    async fn create(&self, _: &str) {
        if self.bucket != SHARED {
            manage(self.port, &format!("PUT /{}", self.bucket), "").await;
        }
    }

    async fn delete(&self, _: &str) {
        manage(self.port, &format!("DELETE /{}", self.bucket), "").await;
    }

    async fn count(&self, queue: &str) -> Option<usize> {
        let bucket = S3::settings(self.port).with_bucket_name(self.bucket).build().unwrap();
        Some(bucket.list_with_delimiter(Some(&queue.into())).await.ok()?.objects.len())
    }

    async fn set_rights(&self, _: &str, are_granted: bool) {
        let bucket = self.bucket;
        let denied = if are_granted { "s3:GetObjectTagging" } else { "s3:ListBucket" };
        let statement = json!({
            "Effect": "Deny",
            "Principal": "*",
            "Action": [denied],
            "Resource": [format!("arn:aws:s3:::{bucket}"), format!("arn:aws:s3:::{bucket}/*")],
        });
        let policy = json!({ "Version": "2012-10-17", "Statement": [statement] });
        if bucket != SHARED {
            manage(self.port, &format!("PUT /{bucket}?policy"), &policy.to_string()).await;
        }
    }
}

contract::tests!(prefixes_in(SHARED);
    messages_cross_and_are_acknowledged
    a_backlog_shows_in_the_health_report
    a_stuck_message_holds_up_no_other_key
    a_long_outage_loses_nothing
    restarts_during_an_outage_lose_nothing
    retry_after_is_obeyed
    waits_grow_through_an_outage
    a_consumer_slower_than_the_timeout_loses_nothing
    a_frozen_consumer_loses_nothing
);
contract::tests!(prefixes_in("made-again"); a_queue_that_is_deleted_and_made_again_is_read_whole);
contract::tests!(prefixes_in("not-listed"); a_source_without_rights_says_so);
