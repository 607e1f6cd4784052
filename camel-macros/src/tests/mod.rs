//! Tests of the macros as a whole. A test of one module stays in that module.

mod doc_tests;
mod flow;
mod never_panics;
mod settings;
mod sharing;
#[cfg(all(feature = "http", feature = "jms", feature = "kafka", feature = "rabbitmq"))]
mod request_reply;
mod simple;
mod to_url;
mod sql;
