//! Tests of the macros as a whole. A test of one module stays in that module.

mod doc_tests;
mod flow;
mod habits;
mod never_panics;
#[cfg(all(feature = "http", feature = "jms", feature = "kafka", feature = "rabbitmq"))]
mod request_reply;
mod settings;
mod sharing;
mod simple;
mod sql;
mod to_url;
