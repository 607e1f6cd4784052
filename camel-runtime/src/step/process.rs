//! `process`, over functions and closures, sync and async, with no box.
//!
//! Stable Rust cannot say that an async closure's future is `Send`. So beside the user's function
//! the macro passes a second closure that captures nothing and awaits the first. Being written
//! where the types are known, its future can be proved `Send`, and [`Invoke`] carries the proof.

use std::future::ready;
use std::marker::PhantomData;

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
    const NAME: &'static str = "process";

    #[inline]
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let id = exchange.id();
        let result = self.invoke.invoke(&self.handler, exchange).await;
        exchange.after_user_code(id, result.map_err(CamelError::from_processor))
    }
}

/// A closure that is sync by its syntax needs none of that.
pub fn process_closure(
    closure: impl Fn(&mut Exchange) -> Result<(), BoxError> + Send + Sync + 'static,
) -> impl Step {
    ProcessNow(closure)
}

pub fn process_closure_with_state<S: Send + Sync + 'static>(
    state: S,
    closure: impl Fn(&mut Exchange, &S) -> Result<(), BoxError> + Send + Sync + 'static,
) -> impl Step {
    process_closure(move |exchange| closure(exchange, &state))
}

struct ProcessNow<F>(F);

impl<F: Fn(&mut Exchange) -> Result<(), BoxError> + Send + Sync + 'static> Step for ProcessNow<F> {
    const NAME: &'static str = "process";
    const NEVER_WAITS: bool = true;

    #[inline]
    fn run_now(&self, exchange: &mut Exchange) -> StepResult {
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

/// A function or closure that was not written in place, whichever kind it turned out to be.
pub trait Handler: Send + Sync + 'static {
    fn handle(&self, exchange: &mut Exchange) -> impl Future<Output = Result<(), BoxError>>;
}

pub fn handler<Kind: 'static, F: ProcessorFn<Kind>>(function: F) -> Plain<F, Kind> {
    Plain(function, PhantomData)
}

pub fn handler_with_state<Kind: 'static, S, F>((state, function): (S, F)) -> Stateful<F, S, Kind>
where
    S: Send + Sync + 'static,
    F: StatefulFn<S, Kind>,
{
    Stateful(function, state, PhantomData)
}

pub struct Plain<F, Kind>(F, PhantomData<fn(Kind)>);

impl<Kind: 'static, F: ProcessorFn<Kind>> Handler for Plain<F, Kind> {
    #[inline]
    fn handle(&self, exchange: &mut Exchange) -> impl Future<Output = Result<(), BoxError>> {
        self.0.call(exchange)
    }
}

pub struct Stateful<F, S, Kind>(F, S, PhantomData<fn(Kind)>);

impl<Kind: 'static, S: Send + Sync + 'static, F: StatefulFn<S, Kind>> Handler
    for Stateful<F, S, Kind>
{
    #[inline]
    fn handle(&self, exchange: &mut Exchange) -> impl Future<Output = Result<(), BoxError>> {
        self.0.call(exchange, &self.1)
    }
}

pub struct IsSync;
pub struct IsAsync;

pub trait ProcessorFn<Kind>: Send + Sync + 'static {
    fn call(&self, exchange: &mut Exchange) -> impl Future<Output = Result<(), BoxError>>;
}

impl<F: Fn(&mut Exchange) -> Result<(), E> + Send + Sync + 'static, E: Into<BoxError>>
    ProcessorFn<IsSync> for F
{
    #[inline]
    fn call(&self, exchange: &mut Exchange) -> impl Future<Output = Result<(), BoxError>> {
        ready(self(exchange).map_err(Into::into))
    }
}

impl<F: AsyncFn(&mut Exchange) -> Result<(), E> + Send + Sync + 'static, E: Into<BoxError>>
    ProcessorFn<IsAsync> for F
{
    #[inline]
    async fn call(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        self(exchange).await.map_err(Into::into)
    }
}

pub trait StatefulFn<S, Kind>: Send + Sync + 'static {
    fn call(
        &self,
        exchange: &mut Exchange,
        state: &S,
    ) -> impl Future<Output = Result<(), BoxError>>;
}

impl<S, F: Fn(&mut Exchange, &S) -> Result<(), E> + Send + Sync + 'static, E: Into<BoxError>>
    StatefulFn<S, IsSync> for F
{
    #[inline]
    fn call(
        &self,
        exchange: &mut Exchange,
        state: &S,
    ) -> impl Future<Output = Result<(), BoxError>> {
        ready(self(exchange, state).map_err(Into::into))
    }
}

impl<S, F: AsyncFn(&mut Exchange, &S) -> Result<(), E> + Send + Sync + 'static, E: Into<BoxError>>
    StatefulFn<S, IsAsync> for F
{
    #[inline]
    async fn call(&self, exchange: &mut Exchange, state: &S) -> Result<(), BoxError> {
        self(exchange, state).await.map_err(Into::into)
    }
}
