//! `process`, over functions and closures, sync and async, with no box.
//!
//! Stable Rust cannot say that an async closure's future is `Send`. So beside the user's function
//! the macro passes a second closure that captures nothing and awaits the first. Being written
//! where the types are known, its future can be proved `Send`, and [`Invoke`] carries the proof.

use std::future::{Ready, ready};

use super::{Step, StepResult};
use crate::{BoxError, CamelError, Exchange};

/// Runs a function or closure over `&mut Exchange`, sync or async. With `state = value` it also
/// gets `&State`.
///
/// ```
/// # camel_runtime::doc_route! { "20" => "40",
/// .process(|exchange| {
///     let count: u32 = exchange.input.body.json()?;
///     exchange.input.body = (count * 2).into();
///     Ok(())
/// })
/// # }
/// ```
pub fn process<H, I>(handler: H, invoke: I) -> impl Step
where
    H: Send + Sync + 'static,
    I: AsyncFn(&H, &mut Exchange) -> Result<(), BoxError>
        + for<'a> Invoke<'a, H>
        + Send
        + Sync
        + 'static,
{
    Process { handler, invoke }
}

pub trait Invoke<'a, H: 'static> {
    type Future: Future<Output = Result<(), BoxError>> + Send;

    fn invoke(&self, handler: &'a H, exchange: &'a mut Exchange) -> Self::Future;
}

impl<'a, H: 'static, I, F> Invoke<'a, H> for I
where
    I: Fn(&'a H, &'a mut Exchange) -> F,
    F: Future<Output = Result<(), BoxError>> + Send,
{
    type Future = F;

    #[inline]
    fn invoke(&self, handler: &'a H, exchange: &'a mut Exchange) -> F {
        self(handler, exchange)
    }
}

struct Process<H, I> {
    handler: H,
    invoke: I,
}

impl<H: Send + Sync + 'static, I: for<'a> Invoke<'a, H> + Send + Sync + 'static> Step
    for Process<H, I>
{
    const RUNS_USER_CODE: bool = true;

    #[inline]
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        exchange.input.body.encode()?;
        let id = exchange.id();
        let result = self.invoke.invoke(&self.handler, exchange).await;
        exchange.after_user_code(id, result.map_err(CamelError::from_processor))
    }
}

/// A value that the step keeps, and lends to its function as a second argument, `&State`.
pub fn state<S>(state: S) -> S {
    state
}

/// Runs a closure over `&mut Exchange`. It returns `Result<(), BoxError>`, and may be async.
// A closure that is not written `async` has no future to prove `Send`, so it needs no `Invoke`.
pub fn process_closure(
    closure: impl Fn(&mut Exchange) -> Result<(), BoxError> + Send + Sync + 'static,
) -> impl Step {
    ProcessNow(closure)
}

/// Runs a closure over `&mut Exchange` and `&State`. It returns `Result<(), BoxError>`, and may be async.
pub fn process_closure_with_state<S: Send + Sync + 'static>(
    state: S,
    closure: impl Fn(&mut Exchange, &S) -> Result<(), BoxError> + Send + Sync + 'static,
) -> impl Step {
    process_closure(move |exchange| closure(exchange, &state))
}

struct ProcessNow<F>(F);

impl<F: Fn(&mut Exchange) -> Result<(), BoxError> + Send + Sync + 'static> Step for ProcessNow<F> {
    const RUNS_USER_CODE: bool = true;
    const NEVER_WAITS: bool = true;

    #[inline]
    fn run_now(&self, exchange: &mut Exchange) -> StepResult {
        exchange.input.body.encode()?;
        let id = exchange.id();
        let result = self.0(exchange);
        exchange.after_user_code(id, result.map_err(CamelError::from_processor))
    }
}

/// Gives an async closure its signature, so that it needs no annotations.
pub fn async_closure<F: AsyncFn(&mut Exchange) -> Result<(), BoxError>>(closure: F) -> F {
    closure
}

pub fn async_closure_with_state<S, F>(state: S, closure: F) -> (S, F)
where
    F: AsyncFn(&mut Exchange, &S) -> Result<(), BoxError>,
{
    (state, closure)
}

pub struct IsSync;
pub struct IsAsync;

/// The return value of a function that is passed by name, which the macro cannot tell to be sync or
/// async. `Kind` is inferred as [`IsSync`] or [`IsAsync`].
///
/// The dispatch is on the return value and not on the function, so that the future names no type
/// that is projected from the function's. The compiler cannot prove such a type `Send` if it holds
/// a `dyn`.
pub trait Returned<Kind> {
    type Future: Future;

    fn into_future(self) -> Self::Future;
}

impl<E: Into<BoxError>> Returned<IsSync> for Result<(), E> {
    type Future = Ready<Result<(), BoxError>>;

    #[inline]
    fn into_future(self) -> Self::Future {
        ready(finish(self))
    }
}

impl<F: Future> Returned<IsAsync> for F {
    type Future = F;

    #[inline]
    fn into_future(self) -> F {
        self
    }
}

#[inline]
pub fn outcome<Kind, R: Returned<Kind>>(returned: R) -> R::Future {
    returned.into_future()
}

#[inline]
#[allow(clippy::missing_errors_doc)]
pub fn finish(result: Result<(), impl Into<BoxError>>) -> Result<(), BoxError> {
    result.map_err(Into::into)
}

pub trait ProcessorFn<Kind> {}

impl<F: Fn(&mut Exchange) -> Result<(), E>, E: Into<BoxError>> ProcessorFn<IsSync> for F {}

impl<F: AsyncFn(&mut Exchange) -> Result<(), E>, E: Into<BoxError>> ProcessorFn<IsAsync> for F {}

/// `S` is the function's own type of state. The compiler checks the route's `state` against it where
/// the function is called, so that an `Arc<S>` serves too, and an error names both types.
pub trait StatefulFn<S: ?Sized, Kind> {}

impl<S: ?Sized, F, E: Into<BoxError>> StatefulFn<S, IsSync> for F where
    F: Fn(&mut Exchange, &S) -> Result<(), E>
{
}

impl<S: ?Sized, F, E: Into<BoxError>> StatefulFn<S, IsAsync> for F where
    F: AsyncFn(&mut Exchange, &S) -> Result<(), E>
{
}
