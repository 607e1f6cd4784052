//! The embedded store, `PostgreSQL`, object storage and files.

mod child;
#[path = "../claim_checks.rs"]
mod claim_checks;
mod embedded;
mod files;
mod folder;
mod postgres;
mod s3;

use std::path::{Path, PathBuf};
use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{BodyStream, Json};

const RETENTION: Duration = Duration::from_secs(3);

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

/// The payload in every fixture. Neither may ever change.
fn sample() -> Message {
    let json: Json = r#"{"total":12345678901234567890.50}"#.parse().unwrap();
    Message::new(json)
        .with_header("id", 7)
        .with_header("Shop", "Köln")
        .with_header("signature", vec![0, 255])
}

fn long_key() -> String {
    "k".repeat(600)
}

async fn assert_has_sample_keys(keys: &dyn IdempotentRepository) {
    for (key, is_done) in [("order-1", true), (&long_key(), true), ("order-2", false)] {
        assert_eq!(keys.contains(key).await.unwrap(), is_done, "{key}");
    }
}

async fn assert_has_sample_payloads(payloads: &dyn ClaimCheckRepository) {
    assert_eq!(payloads.get_and_remove("order-1").await.unwrap(), sample());
    assert_eq!(payloads.pop("order-1").await.unwrap(), Message::new("top"));
    assert_eq!(payloads.pop("order-1").await.unwrap(), sample());
}

/// Bytes of which no stretch repeats, and a stream of them.
fn noise(length: usize) -> (Vec<u8>, Message) {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    let streamed = bytes.clone();
    let open = move || std::future::ready(Ok(std::io::Cursor::new(streamed.clone())));
    (bytes, Message::new(BodyStream::reopening(open, 0)))
}

async fn loaded(message: &Message) -> Result<Vec<u8>, CamelError> {
    message.body.load().await?;
    Ok(message.body.to_bytes()?.into())
}

#[test]
fn a_message_of_format_1_opens() {
    assert_eq!(
        Message::decode(&std::fs::read(fixture("message-1.bin")).unwrap()).unwrap(),
        sample()
    );
}
