//! Retries of the repository calls that settling makes.

use std::time::Duration;

use crate::CamelError;
use crate::engine::backoff::Backoff;
use crate::engine::task::{BoxFuture, contain_panic};

const RETRIES: u32 = 6;
/// About three seconds in all.
const BACKOFF: Backoff = Backoff::doubling(Duration::from_millis(50), Duration::from_secs(2));

/// Makes an idempotent repository call until it succeeds or the retries run out.
pub(super) fn with_retries<'a, T>(
    call: impl Fn() -> BoxFuture<'a, Result<T, CamelError>>,
) -> impl Future<Output = Result<(), CamelError>> {
    with_retries_if(|_| true, call)
}

/// Makes an idempotent repository call until it succeeds, for about three seconds. An error that is
/// not worth the wait ends it at once.
pub async fn with_retries_if<'a, T>(
    is_worth_waiting: impl Fn(&CamelError) -> bool,
    call: impl Fn() -> BoxFuture<'a, Result<T, CamelError>>,
) -> Result<(), CamelError> {
    let mut retries = 0;
    loop {
        match contain_panic(call()).await.map(drop) {
            Err(error) if retries < RETRIES && is_worth_waiting(&error) => {}
            result => return result,
        }
        // Boxed to keep the timer out of the future of every exchange.
        Box::pin(tokio::time::sleep(BACKOFF.wait(retries))).await;
        retries += 1;
    }
}
