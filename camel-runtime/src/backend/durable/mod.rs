//! What the stores that outlive the process share.

pub mod effect;
mod sweeper;

pub use sweeper::Sweeper;

use std::time::Duration;

use crate::telemetry::logging::quoted;
use crate::{CamelError, Message};

/// How long a store keeps a key by default.
pub const KEY_RETENTION: Duration = Duration::from_hours(7 * 24);
/// How long a store keeps a payload by default.
pub const PAYLOAD_RETENTION: Duration = Duration::from_hours(14 * 24);

/// A duration in milliseconds, clamped to between one and a century so that no store's clock
/// overflows.
pub fn millis(duration: Duration) -> u64 {
    const CENTURY: Duration = Duration::from_hours(100 * 365 * 24);
    u64::try_from(duration.min(CENTURY).as_millis()).unwrap_or(1).max(1)
}

/// Milliseconds since 1970.
pub fn now_millis() -> u64 {
    since_1970(std::time::SystemTime::now())
}

/// Milliseconds since 1970. [`millis`] is not used, since its bound would stop the clock in 2070.
fn since_1970(time: std::time::SystemTime) -> u64 {
    let elapsed = time.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    u64::try_from(elapsed.as_millis()).unwrap_or_default()
}

/// Checks the two settings that every store has.
pub fn check_settings(namespace: &str, retention: Duration) -> Result<(), CamelError> {
    const MAX_NAMESPACE: usize = 128;
    if !(1..=MAX_NAMESPACE).contains(&namespace.len()) || namespace.contains(char::is_control) {
        return Err(CamelError::configuration(format!(
            "a store's namespace is 1 to {MAX_NAMESPACE} bytes, with no control characters"
        )));
    }
    if retention < Duration::from_millis(1) {
        return Err(CamelError::configuration("`retention` must be at least 1ms"));
    }
    Ok(())
}

/// The bytes under which a key is indexed: the key itself or, if it is too long, 0xFF and its
/// SHA-256. The two forms cannot collide, since UTF-8 never holds 0xFF.
pub fn index_key(key: &str) -> Vec<u8> {
    use sha2::{Digest, Sha256};
    const MAX_KEY: usize = 512;
    if key.len() <= MAX_KEY { key.into() } else { [&[0xff], &Sha256::digest(key)[..]].concat() }
}

/// The stored form of a payload, of up to 512 MiB.
pub async fn encode(payload: &Message) -> Result<Vec<u8>, CamelError> {
    // Redis closes the connection on a larger value, which would look like an outage.
    const MAX_PAYLOAD: usize = 512 * 1024 * 1024 - 16;
    payload.body.load().await.map_err(effect::without_effect)?;
    let stored = payload.encode()?;
    if stored.len() > MAX_PAYLOAD {
        return Err(CamelError::LimitExceeded(
            format!("the payload has {} bytes, and this store takes {MAX_PAYLOAD}", stored.len())
                .into(),
        ));
    }
    Ok(stored)
}

/// Reads what [`encode`] made.
pub fn decode(key: &str, stored: &[u8]) -> Result<Message, CamelError> {
    Message::decode(stored).map_err(|error| unreadable(key, error))
}

/// The error for a stored payload that is damaged.
pub fn unreadable(key: &str, problem: impl std::fmt::Display) -> CamelError {
    CamelError::InvalidMessage(
        format!(
            "cannot read the payload under the key {}, which stays stored: {problem}",
            quoted(key)
        )
        .into(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_runs_past_2070() {
        let in_2100 = std::time::UNIX_EPOCH + Duration::from_millis(4_102_444_800_123);
        assert_eq!(since_1970(in_2100), 4_102_444_800_123);
    }
}
