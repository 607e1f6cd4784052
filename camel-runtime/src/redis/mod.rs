//! Both repositories on Redis. `docs/redis.md` gives the stored form.

mod builder;
mod claim_check;
mod client;
mod connector;
mod idempotent;
mod server;

pub use builder::RedisBuilder;
pub use claim_check::RedisClaimCheckRepository;
pub use idempotent::RedisIdempotentRepository;

use std::time::Duration;

/// Redis refuses a time to live of zero, and one that overflows its clock.
fn millis(duration: Duration) -> u64 {
    const CENTURY: Duration = Duration::from_hours(100 * 365 * 24);
    u64::try_from(duration.min(CENTURY).as_millis()).unwrap_or(1).max(1)
}
