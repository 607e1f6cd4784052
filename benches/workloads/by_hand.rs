//! What each route does, as a plain async function on the same types and repositories.

#![allow(clippy::unused_async, reason = "each is called as the route is")]

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{Claim, LeaseOwner, Leases, Text};
use tokio::sync::{Mutex, mpsc};

use crate::countdown::Countdown;

pub async fn headers(message: Message) -> Result<Exchange, CamelError> {
    let mut exchange = Exchange::new(message);
    let headers = &mut exchange.input.headers;
    headers.insert(fixed("h0"), fixed("v0"));
    headers.insert(fixed("h1"), fixed("v1"));
    headers.insert(fixed("h2"), fixed("v2"));
    headers.insert(fixed("h3"), fixed("v3"));
    headers.insert(fixed("h4"), fixed("v4"));
    headers.insert(fixed("h5"), fixed("v5"));
    headers.insert(fixed("h6"), fixed("v6"));
    headers.insert(fixed("h7"), fixed("v7"));
    headers.insert(fixed("h8"), fixed("v8"));
    headers.insert(fixed("h9"), fixed("v9"));
    Ok(exchange)
}

pub async fn dedupe(
    message: Message,
    keys: &dyn IdempotentRepository,
) -> Result<Exchange, CamelError> {
    let mut exchange = Exchange::new(message);
    let key = id_of(&exchange)?;
    let leases = keys.leases().ok_or_else(|| CamelError::Failed("no leases".into()))?;
    match leases.claim(&key, LeaseOwner::unique(), Duration::from_secs(30)).await? {
        Claim::Acquired => {
            exchange.input.headers.insert(fixed("new"), true);
            leases.confirm(&key).await?;
        }
        Claim::Done => exchange.set_property(fixed("CamelDuplicateMessage"), true),
        Claim::InFlight => return Err(CamelError::KeyInFlight(key.to_string().into())),
    }
    Ok(exchange)
}

pub async fn claim(
    message: Message,
    payloads: &dyn ClaimCheckRepository,
) -> Result<Exchange, CamelError> {
    let mut exchange = Exchange::new(message);
    let key = id_of(&exchange)?;
    payloads.set(&key, exchange.input.clone()).await?;
    exchange.input.body = fixed("working").into();
    let stored = payloads.get_and_remove(&key).await?;
    for (name, value) in stored.headers.iter() {
        if name.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("foo")) {
            exchange.input.headers.insert(name, value);
        }
    }
    exchange.input.body = stored.body;
    Ok(exchange)
}

pub async fn choice(message: Message) -> Result<Exchange, CamelError> {
    let mut exchange = Exchange::new(message);
    let text = |name: &str| exchange.input.headers.get(name).and_then(Value::as_str).unwrap_or("");
    let (id, source) = (text("id"), text("source"));
    let tier = match text("tier") {
        "gold" => "gold ",
        "silver" => "silver ",
        "bronze" => "bronze ",
        _ => "other ",
    };
    exchange.input.body = [tier, id, " from ", source].concat().into();
    Ok(exchange)
}

/// It reads both fields in one pass, and builds nothing of the rest.
pub async fn webhook(
    mut message: Message,
    keys: &dyn Leases,
    payloads: &dyn ClaimCheckRepository,
) -> Result<Exchange, CamelError> {
    #[derive(serde::Deserialize)]
    struct Envelope<'a> {
        delivery: &'a str,
        event: &'a str,
    }

    let json = message.body.to_bytes()?;
    let Envelope { delivery, event } = serde_json::from_slice(&json)
        .map_err(|error| CamelError::InvalidMessage(error.to_string().into()))?;
    message.headers.insert(fixed("delivery"), delivery);
    message.headers.insert(fixed("event"), event);
    if keys.claim(delivery, LeaseOwner::unique(), Duration::from_secs(30)).await? != Claim::Acquired
    {
        let mut exchange = Exchange::new(message);
        exchange.set_property(fixed("CamelDuplicateMessage"), true);
        return Ok(exchange);
    }
    let mut exchange = claim(message, payloads).await?;
    exchange.input.headers.insert(fixed("new"), true);
    keys.confirm(delivery).await?;
    Ok(exchange)
}

/// A bounded channel that ten tasks read.
pub fn seda(countdown: &Arc<Countdown>) -> mpsc::Sender<Message> {
    let (sender, queue) = mpsc::channel::<Message>(1000);
    for (queue, countdown) in
        std::iter::repeat_n((Arc::new(Mutex::new(queue)), Arc::clone(countdown)), 10)
    {
        tokio::spawn(async move {
            loop {
                let Some(message) = queue.lock().await.recv().await else { return };
                countdown
                    .count(message.headers.get("attempt").and_then(Value::as_u64).unwrap_or(0));
            }
        });
    }
    sender
}

fn id_of(exchange: &Exchange) -> Result<Text, CamelError> {
    match exchange.input.headers.get("id") {
        Some(Value::Text(id)) => Ok(id.clone()),
        _ => Err(CamelError::InvalidMessage("no id".into())),
    }
}

/// Text that is not copied, as a route's constants are not.
const fn fixed(text: &'static str) -> Text {
    Text::from_static(text)
}
