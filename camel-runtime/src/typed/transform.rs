//! A function from one value to another, sync or async: that of `map`, or the `combine` of `enrich`.
//!
//! As for `process`, the macro passes a second closure that calls the user's function. It is written
//! where the types are known, so its future can be proved `Send`.

use std::future::ready;

use super::Witness;
use crate::BoxError;

pub trait Transform<T>: Send + Sync + 'static {
    const NEVER_WAITS: bool = false;

    type Output;

    /// Called only if `NEVER_WAITS`.
    fn apply_now(&self, _value: T) -> Result<Self::Output, BoxError> {
        Err("the function has to be awaited".into())
    }

    fn apply(&self, value: T) -> impl Future<Output = Result<Self::Output, BoxError>> + Send;
}

/// For a closure that is not written `async`.
pub fn at_once<T, U, S, F>(_: Witness<T>, _: Witness<U>, state: S, function: F) -> AtOnce<S, F>
where
    F: Fn(T, &S) -> Result<U, BoxError> + Send + Sync + 'static,
{
    AtOnce { state, function }
}

pub struct AtOnce<S, F> {
    state: S,
    function: F,
}

impl<T, U: Send, S: Send + Sync + 'static, F> Transform<T> for AtOnce<S, F>
where
    F: Fn(T, &S) -> Result<U, BoxError> + Send + Sync + 'static,
{
    const NEVER_WAITS: bool = true;

    type Output = U;

    #[inline]
    fn apply_now(&self, value: T) -> Result<U, BoxError> {
        (self.function)(value, &self.state)
    }

    fn apply(&self, value: T) -> impl Future<Output = Result<U, BoxError>> + Send {
        ready(self.apply_now(value))
    }
}

/// For any other function. `held` is the function with its state.
pub fn awaited<T, U, H, I>(_: Witness<T>, _: Witness<U>, held: H, invoke: I) -> Awaited<H, I, U>
where
    H: Send + Sync + 'static,
    I: AsyncFn(&H, T) -> Result<U, BoxError>,
{
    Awaited { held, invoke, _output: super::witness() }
}

pub struct Awaited<H, I, U> {
    held: H,
    invoke: I,
    _output: Witness<U>,
}

pub trait Invoke<'a, H: 'static, T, U> {
    type Future: Future<Output = Result<U, BoxError>> + Send;

    fn invoke(&self, held: &'a H, value: T) -> Self::Future;
}

impl<'a, H: 'static, T, U, I, F> Invoke<'a, H, T, U> for I
where
    I: Fn(&'a H, T) -> F,
    F: Future<Output = Result<U, BoxError>> + Send,
{
    type Future = F;

    #[inline]
    fn invoke(&self, held: &'a H, value: T) -> F {
        self(held, value)
    }
}

impl<T, U: 'static, H: Send + Sync + 'static, I> Transform<T> for Awaited<H, I, U>
where
    I: for<'a> Invoke<'a, H, T, U> + Send + Sync + 'static,
{
    type Output = U;

    #[inline]
    fn apply(&self, value: T) -> impl Future<Output = Result<U, BoxError>> + Send {
        self.invoke.invoke(&self.held, value)
    }
}

/// Gives an async closure of `map` its signature, so that it needs no annotations.
pub fn async_mapper<T, S, R, F: AsyncFn(T, &S) -> R>(
    _: Witness<T>,
    state: S,
    closure: F,
) -> (S, F) {
    (state, closure)
}

/// The same for the `combine` of `enrich`.
pub fn combiner<T, A, R, F: Fn(T, A) -> R>(_: Witness<(T, A)>, closure: F) -> F {
    closure
}

pub fn async_combiner<T, A, R, F: AsyncFn(T, A) -> R>(_: Witness<(T, A)>, closure: F) -> F {
    closure
}

pub fn pair<T, A>(_: Witness<T>, _: Witness<A>) -> Witness<(T, A)> {
    super::witness()
}
