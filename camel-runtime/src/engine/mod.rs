//! Running exchanges: admitting them, limiting how many run at once, and seeing each settled.

pub(crate) mod activity;
mod admission;
pub(crate) mod backoff;
mod family;
mod intake;
mod lanes;
mod running;
mod settling;
pub(crate) mod task;
mod watch;

pub(crate) use admission::{Admission, MAX_THREADS};
pub(crate) use family::Parent;
pub use intake::Intake;
pub(crate) use running::RunningRoute;
pub(crate) use settling::run_and_settle;
pub(crate) use watch::Observer;
