//! Deliveries in, each one once out.

use std::sync::Arc;

use camel_runtime::prelude::*;

use crate::input::Lines;
use crate::output::Output;
use crate::progress::Progress;

pub fn inbox(
    lines: Lines,
    output: Output,
    seen: &Arc<dyn IdempotentRepository>,
    progress: &Arc<Progress>,
) -> Route {
    route! {
        from(lines)
            .route_id("inbox")
            .strict()
            .headers("delivery", "event")
            .threads(10, ordered_by = header("delivery")) // so that the first copy is the one kept
            .idempotent_consumer(header("delivery"), repository = seen) {
                .claim_check(Set, "delivery-${header.delivery}")
                .remove_headers("json-*")
                .process(count_event, state = Arc::clone(progress))
                .claim_check(GetAndRemove, "delivery-${header.delivery}", filter = "body,header:json-*")
                .to(output)
            }
            .on_duplicate() {
                .process(count_duplicate, state = Arc::clone(progress))
            }
    }
}

/// The work on the ticket: here the body is only a key, and the payload is in the repository.
fn count_event(exchange: &mut Exchange, progress: &Arc<Progress>) -> Result<(), BoxError> {
    progress.saw_event(exchange.input.headers.get("event").ok_or("no event header")?.to_string());
    Ok(())
}

#[allow(clippy::unnecessary_wraps, reason = "a processor returns a `Result`")]
fn count_duplicate(_: &mut Exchange, progress: &Arc<Progress>) -> Result<(), BoxError> {
    progress.update(|tally| tally.duplicates += 1);
    Ok(())
}
