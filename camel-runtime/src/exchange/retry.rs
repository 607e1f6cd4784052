use std::time::Duration;

use crate::CamelError;
use crate::task::{BoxFuture, contain_panic};

/// Waits of 50 ms, doubling: about three seconds in all.
const RETRIES: u32 = 6;
const FIRST_WAIT: Duration = Duration::from_millis(50);

/// Makes an idempotent repository call until it succeeds or the retries run out.
pub(crate) async fn with_retries<'a, T>(
    call: impl Fn() -> BoxFuture<'a, Result<T, CamelError>>,
) -> Result<(), CamelError> {
    let mut retries = 0;
    loop {
        match contain_panic(call()).await.map(drop) {
            // Boxed to keep the timer out of the future of every exchange.
            Err(_) if retries < RETRIES => {
                Box::pin(tokio::time::sleep(FIRST_WAIT * (1 << retries))).await;
            }
            result => return result,
        }
        retries += 1;
    }
}
