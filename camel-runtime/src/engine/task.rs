//! Running futures that may panic or be dropped, and spreading counters over threads.

use std::cell::Cell;
use std::future::poll_fn;
use std::ops::DerefMut;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;

use crate::CamelError;

/// A future on the heap.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Calls `function`, turning a panic into an error.
#[inline]
pub fn catch_panic<T>(function: impl FnOnce() -> T) -> Result<T, CamelError> {
    catch_unwind(AssertUnwindSafe(function)).map_err(|payload| CamelError::from_panic(&*payload))
}

/// Awaits `future`, turning a panic into an error.
pub fn contain_panic<T, E: From<CamelError>>(
    mut future: Pin<impl DerefMut<Target: Future<Output = Result<T, E>>>>,
) -> impl Future<Output = Result<T, E>> {
    poll_fn(move |context| {
        catch_panic(|| future.as_mut().poll(context))
            .unwrap_or_else(|panic| Poll::Ready(Err(panic.into())))
    })
}

/// Awaits a few futures concurrently. The first error drops the rest.
pub async fn all_at_once<E>(mut futures: Vec<BoxFuture<'_, Result<(), E>>>) -> Result<(), E> {
    poll_fn(|context| {
        for index in (0..futures.len()).rev() {
            if futures[index].as_mut().poll(context)?.is_ready() {
                drop(futures.swap_remove(index));
            }
        }
        if futures.is_empty() { Poll::Ready(Ok(())) } else { Poll::Pending }
    })
    .await
}

/// Spawns clean-up from a `Drop`. With no runtime there is nothing to run it on: the process is
/// ending, and leases lapse as they do after a crash.
pub fn spawn_cleanup(future: impl Future<Output = ()> + Send + 'static) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(future);
    }
}

pub(crate) const STRIPES: usize = 16;

/// This thread's stripe, below [`STRIPES`]. State that every message touches is striped so that
/// cores do not fight over one cache line.
#[inline]
pub(crate) fn stripe() -> usize {
    thread_local!(static STRIPE: Cell<usize> = const { Cell::new(STRIPES) });
    #[cold]
    fn assign() -> usize {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        STRIPE.set(THREADS.fetch_add(1, Ordering::Relaxed) % STRIPES);
        STRIPE.get()
    }
    let stripe = STRIPE.get();
    if stripe < STRIPES { stripe } else { assign() % STRIPES }
}
