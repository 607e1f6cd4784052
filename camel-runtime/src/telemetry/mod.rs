//! What a running route reports: logs, counts and incidents.

pub(crate) mod incidents;
pub(crate) mod log_fields;
pub(crate) mod logging;
pub(crate) mod meter;
#[allow(dead_code, reason = "it is for sources behind features")]
pub(crate) mod monitor;
