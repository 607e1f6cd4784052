//! The rules of the flow checks and the hazards, which the compiler and `start()` both apply.
//!
//! The runtime compiles these same files, which it gets from [`super::rules_source`]. So they use
//! only `std` and one another, by `super::`, and a new file must be listed there too.

mod blocks;
pub(crate) mod built_in;
mod claims;
pub(crate) mod finding;
mod handlers;
pub(crate) mod hazards;
mod names;
pub(crate) mod outline;
pub(crate) mod pack;
mod reads;
mod spelling;
mod state;
pub(crate) mod walk;
