use super::{Step, StepResult};
use crate::Exchange;

/// Ends the exchange here, as a success. Behind `direct:` the calling routes end too.
///
/// ```
/// # camel_runtime::doc_route! { "ping" => "ping",
/// .filter("${body} == 'ping'") { .stop() }
/// # .set_body("not reached") }
/// ```
#[must_use]
pub fn stop() -> Stop {
    Stop
}

pub struct Stop;

impl Step for Stop {
    const NEVER_WAITS: bool = true;

    fn run_now(&self, exchange: &mut Exchange) -> StepResult {
        exchange.stopped = true;
        Ok(())
    }
}
