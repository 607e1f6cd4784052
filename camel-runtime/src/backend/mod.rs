//! What back ends are built from. Each back end uses only a part of it.

#[cfg(feature = "__broker")]
#[cfg_attr(
    not(all(feature = "jms", feature = "rabbitmq", feature = "kafka")),
    allow(dead_code, unused_imports)
)]
pub(crate) mod broker;
#[cfg(any(feature = "file", feature = "redb"))]
pub(crate) mod disk;
#[cfg(any(feature = "object-store", feature = "postgres", feature = "redb", feature = "redis"))]
pub(crate) mod durable;
#[cfg(feature = "__net")]
#[cfg_attr(
    not(all(feature = "jms", feature = "rabbitmq", feature = "http")),
    allow(dead_code, unused_imports, unused_macros)
)]
pub(crate) mod net;
pub(crate) mod schedule;
