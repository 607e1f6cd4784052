//! Programs that every later release must compile and run unchanged. If one fails, mend the library
//! and not the program. New syntax gets a new test, and the macro's own tests fail until it has one.
//!
//! They use only the public API, and share no code with the other suites, which are free to change.

mod checks;
mod claim_check;
mod csv;
mod data;
mod doubts;
mod endpoints;
mod expressions;
mod failure;
mod flow;
mod formats;
mod idempotent;
#[cfg(feature = "backends")]
mod kafka_exactly_once;
#[cfg(feature = "backends")]
mod kafka_topics;
mod macros;
mod program;
#[cfg(feature = "backends")]
mod queues;
mod rust_values;
#[cfg(feature = "backends")]
mod servers;
mod settling;
mod simple;
mod simple_methods;
mod slips;
mod steps;
mod templates;
#[cfg(feature = "backends")]
mod to_url;
mod typed;
