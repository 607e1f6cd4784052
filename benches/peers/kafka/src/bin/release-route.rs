//! Usage: release-route BROKER OUTPUT STORE_URL

#[path = "../deduplicate.rs"]
mod deduplicate;

#[tokio::main]
async fn main() -> Result<(), camel_runtime::BoxError> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, broker, output, store] = &arguments[..] else {
        return Err("usage: BROKER OUTPUT STORE_URL".into());
    };
    deduplicate::run(broker, output, store).await
}
