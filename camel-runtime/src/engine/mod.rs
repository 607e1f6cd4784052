//! Running exchanges: admitting them, limiting how many run at once, and seeing each settled.

mod activity;
mod admission;
mod intake;
mod lanes;
mod running;

pub(crate) use activity::{Activity, Phase, Work};
pub(crate) use admission::{Admission, MOST_THREADS};
pub use intake::Intake;
pub(crate) use running::RunningRoute;
