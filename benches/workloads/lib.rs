//! What the benchmarks share. `docs/performance.md` gives the method.

#![allow(clippy::missing_panics_doc, clippy::missing_errors_doc, clippy::must_use_candidate)]

pub mod by_hand;
pub mod countdown;
pub mod figures;
pub mod input;
#[cfg(feature = "servers")]
pub mod key_store;
pub mod rounds;
pub mod routes;
pub mod summary;
