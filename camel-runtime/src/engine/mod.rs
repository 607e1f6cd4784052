//! Running exchanges: admitting them, limiting how many run at once, and seeing each settled.

pub(crate) mod activity;
mod admission;
pub(crate) mod backoff;
mod deep_call;
mod in_order;
mod intake;
mod lanes;
pub(crate) mod route_lease;
mod running;
pub(crate) mod task;
mod turn_clock;
mod watch;
pub(crate) mod window;

pub(crate) use admission::{Admission, MAX_THREADS};
pub use intake::Intake;
pub(crate) use running::RunningRoute;
pub(crate) use watch::Observer;
