use std::time::Duration;

use tokio::time::sleep;

use super::{Step, StepResult};
use crate::Exchange;

/// Waits. The exchange keeps its thread and its leases.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "a",
/// .delay("10ms")
/// # }
/// ```
#[must_use]
pub fn delay(wait: Duration) -> Delay {
    Delay(wait)
}

pub struct Delay(Duration);

impl Step for Delay {
    async fn run(&self, _: &mut Exchange) -> StepResult {
        sleep(self.0).await;
        Ok(())
    }
}
