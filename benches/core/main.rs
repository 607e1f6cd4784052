//! `cargo bench [NAME]`. `docs/performance.md` gives the method.

mod compare;
mod dashmap_keys;
mod key_table;
mod two_cores;
mod typed;

use std::sync::Arc;

use camel_runtime::prelude::*;
use compare::{Side, compare};
use tracing::instrument::WithSubscriber;
use workloads::by_hand;
use workloads::input::{self, KIB, Messages};
use workloads::routes::{self, Routed};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    // The full repositories would warn of their evictions.
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::WARN)
        .with_writer(std::io::sink)
        .init();
    let wanted: Option<String> = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let runs = |name: &str| wanted.as_deref().is_none_or(|wanted| name.contains(wanted));
    println!("{:<14}{:>22}{:>22}{:>8}", "", "ns a message", "ns a message", "ratio");

    if runs("headers") {
        beside_hand("headers", routes::headers(), by_hand::headers).await?;
    }
    if runs("dedupe") {
        let keys: Arc<dyn IdempotentRepository> = Arc::new(keys_up_to(FEW_KEYS));
        let hand = async |message| by_hand::dedupe(message, &*keys).await;
        beside_hand("dedupe", routes::dedupe(&Arc::new(keys_up_to(FEW_KEYS))), hand).await?;
    }
    if runs("claim") {
        let payloads: Arc<dyn ClaimCheckRepository> = Arc::new(MemoryClaimCheckRepository::new());
        beside_hand("claim", routes::claim(), async |message| {
            by_hand::claim(message, &*payloads).await
        })
        .await?;
    }
    if runs("choice") {
        beside_hand("choice", routes::choice(), by_hand::choice).await?;
    }
    if runs("webhook") {
        let (route, keys, payloads) = (
            Routed::start(routes::webhook()).await?,
            MemoryIdempotentRepository::new(),
            MemoryClaimCheckRepository::new(),
        );
        let messages = || Messages::webhooks(input::payloads());
        let hand = Side::new("by hand", messages(), async |message| {
            by_hand::webhook(message, &keys, &payloads).await
        });
        compare(
            "webhook",
            Side::new("route", messages(), async |message| route.send(message).await),
            hand,
        )
        .await?;
    }
    if runs("typed") {
        typed::compare().await?;
    }
    if runs("two-cores") {
        two_cores::compare("headers", routes::headers()).await?;
        two_cores::compare("dedupe", routes::dedupe(&Arc::default())).await?;
        two_cores::compare("claim", routes::claim()).await?;
    }
    if runs("body-size") {
        body_size().await?;
    }
    if runs("keys-held") {
        keys_held().await?;
    }
    if runs("key-table") {
        key_table::compare()?;
    }
    if runs("telemetry") {
        telemetry().await?;
    }
    Ok(())
}

const FEW_KEYS: usize = 20_000;
const MANY_KEYS: usize = 2_000_000;

/// Once it is full, each new key takes the place of one that has been there longest.
fn keys_up_to(count: usize) -> MemoryIdempotentRepository {
    MemoryIdempotentRepository::new().max_keys(count)
}

async fn beside_hand(
    name: &str,
    route: Route,
    hand: impl AsyncFn(Message) -> Result<Exchange, CamelError>,
) -> Result<(), BoxError> {
    let route = Routed::start(route).await?;
    let ours = Side::new("route", Messages::of(KIB), async |message| route.send(message).await);
    compare(name, ours, Side::new("by hand", Messages::of(KIB), hand)).await
}

async fn body_size() -> Result<(), BoxError> {
    let route = Routed::start(routes::claim()).await?;
    let send = async |message| route.send(message).await;
    let large = Side::new("10 MiB", Messages::of(10 * KIB * KIB), &send);
    compare("body-size", large, Side::new("1 KiB", Messages::of(KIB), &send)).await
}

async fn telemetry() -> Result<(), BoxError> {
    let (plain, context) = (Routed::start(routes::headers()).await?, CamelContext::new());
    let _admin = camel_runtime::Admin::new(&context);
    let counted = Routed::start_on(&context, routes::headers()).await?;
    let unheard =
        || Side::new("unheard", Messages::of(KIB), async |message| plain.send(message).await);
    let counted =
        Side::new("counted", Messages::of(KIB), async |message| counted.send(message).await);
    compare("telemetry", counted, unheard()).await?;

    let subscriber =
        tracing::Dispatch::new(tracing_subscriber::fmt().with_writer(std::io::sink).finish());
    let send = async |message| plain.send(message).with_subscriber(subscriber.clone()).await;
    compare("telemetry", Side::new("traced", Messages::of(KIB), send), unheard()).await
}

async fn keys_held() -> Result<(), BoxError> {
    let (many, few) = (holding(MANY_KEYS).await?, holding(FEW_KEYS).await?);
    let many = Side::new("2,000,000", Messages::of(KIB), async |message| many.send(message).await);
    let few = Side::new("20,000", Messages::of(KIB), async |message| few.send(message).await);
    compare("keys-held", many, few).await
}

async fn holding(count: usize) -> Result<Routed, BoxError> {
    let keys = Arc::new(keys_up_to(count));
    for key in 0..count {
        keys.add(&format!("earlier-{key}")).await?;
    }
    Routed::start(routes::dedupe(&keys)).await
}
