use std::time::Duration;

use super::CamelContext;

/// Makes a [`CamelContext`] with settings other than the defaults.
#[derive(Clone, Debug)]
#[must_use]
pub struct CamelContextBuilder {
    pub(super) stop_timeout: Duration,
}

impl CamelContextBuilder {
    pub(super) fn new() -> Self {
        Self { stop_timeout: Duration::from_secs(30) }
    }

    /// How long `stop()` drains before it cancels what is left. The default is 30 seconds.
    pub fn stop_timeout(self, stop_timeout: Duration) -> Self {
        Self { stop_timeout }
    }

    /// The context, with a repository called `"memory"` of each kind.
    #[must_use]
    pub fn build(self) -> CamelContext {
        CamelContext::with_settings(self)
    }
}
