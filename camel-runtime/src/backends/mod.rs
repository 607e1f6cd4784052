//! The back ends, each behind its cargo feature.

#[cfg(feature = "cron")]
pub(crate) mod cron;
#[cfg(feature = "file")]
pub(crate) mod file;
#[cfg(feature = "http")]
pub(crate) mod http;
#[cfg(feature = "jms")]
pub(crate) mod jms;
#[cfg(feature = "kafka")]
pub(crate) mod kafka;
#[cfg(feature = "object-store")]
pub(crate) mod object_store;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
#[cfg(feature = "rabbitmq")]
pub(crate) mod rabbitmq;
#[cfg(feature = "redb")]
pub(crate) mod redb;
#[cfg(feature = "redis")]
pub(crate) mod redis;
#[cfg(feature = "tower")]
pub(crate) mod tower;
