//! What the test suites share.

#![allow(clippy::missing_panics_doc, clippy::missing_errors_doc, clippy::must_use_candidate)]

mod faulty;
mod flaky;
mod latch;
mod logs;
#[cfg(doctest)]
mod manual;
mod running;
#[cfg(feature = "redis")]
pub mod servers;

pub use faulty::{Fault, Faults, Faulty};
pub use flaky::Flaky;
pub use latch::Latch;
pub use logs::Logs;
pub use running::{Running, bodies, start_faults, text, with_id};
