//! Makes an argument of the wrong type give one compile error, with a message from this file.
//!
//! A bound that fails is reported again by each call around it. So the macro first passes the
//! user's value through a function here, and takes `.0` of the result. Each check has two impls,
//! so when it fails the compiler cannot tell the result's type, and says no more about it.

use std::marker::PhantomData;

use crate::expression::Output;
use crate::expression::function::{ExpressionFn, KeyArgument, PredicateFn};
use crate::steps::process::{ProcessorFn, StatefulFn};
use crate::steps::request::TakesRequests;
use crate::{Exchange, Processor, Sink};

/// The bound of each check's second impl. Nothing implements it, so that impl never applies.
pub trait Never {}

macro_rules! checks {
    ($($(#[$words:meta])+ $check:ident<$($parameter:ident $(: ?$sized:ident)?),*> where $bound:path;)+) => {$(
        $(#[$words])+
        pub trait $check<V, Out> {
            fn pass(value: V) -> Out;
        }

        #[diagnostic::do_not_recommend]
        impl<T: $bound, V, $($parameter $(: ?$sized)?),*> $check<V, (V, ($(PhantomData<$parameter>,)*))> for T {
            fn pass(value: V) -> (V, ($(PhantomData<$parameter>,)*)) {
                (value, Default::default())
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: Never, V> $check<V, ()> for T {
            fn pass(_: V) {}
        }
    )+};
}

checks! {
    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not a sink",
        label = "expected an endpoint that a route can send to",
        note = "a URI is checked at compile time, so it must be a literal; to keep one in a variable, use `endpoint!(\"seda:orders\")`",
        note = "for a name that is known only at run time, use a builder such as `endpoint::Seda::new(name)`, or a `{{{{placeholder}}}}` in the URI"
    )]
    IsSink<> where Sink;

    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot answer a `request`",
        label = "expected a `jms:` or `rabbitmq:` endpoint",
        note = "`.to(..)` sends to any sink, and waits for the answer of a `direct:` route or an HTTP service"
    )]
    IsRequested<> where TakesRequests;

    #[diagnostic::on_unimplemented(
        message = "this is not a step",
        label = "expected a `steps!` fragment, or a value that implements `Processor`",
        note = "a function or closure goes in `.process(..)`"
    )]
    IsStep<> where Processor;

    #[diagnostic::on_unimplemented(
        message = "this is not a predicate",
        label = "expected a function over `&Exchange` that returns `bool`",
        note = "a Simple predicate must be a string literal, such as \"${{header.total}} > 100\""
    )]
    IsPredicate<> where PredicateFn;

    #[diagnostic::on_unimplemented(
        message = "an expression cannot yield `{Self}`",
        label = "this is not a value that a message can hold",
        note = "use text, bytes, a number, a bool, `Value`, `Body` or `serde_json::Value`, or an `Option` or `Result` of one",
        note = "for a type of your own, use `Body::from_json(&value)`"
    )]
    IsValue<> where Output;

    #[diagnostic::on_unimplemented(
        message = "this is not an expression",
        label = "expected a function over `&Exchange` that returns an owned value",
        note = "for a fixed value write `constant(..)`; to read the message write a closure, `|exchange| ..`",
        note = "the value may be text, bytes, a number, a bool, `Value` or `Body`, or an `Option` or `Result` of one"
    )]
    IsExpression<R> where ExpressionFn<R>;

    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not a claim-check key",
        label = "expected text, a number, or a function over `&Exchange`"
    )]
    IsKey<K> where KeyArgument<K>;

    #[diagnostic::on_unimplemented(
        message = "this is not a processor",
        label = "expected `fn(&mut Exchange) -> Result<(), E>`, sync or async",
        note = "`E` is any error that converts into `BoxError`",
        note = "a function that also takes `&State` needs `state = value`; a `Processor` or `steps!` goes in `.step(..)`"
    )]
    IsProcessor<K> where ProcessorFn<K>;

    #[diagnostic::on_unimplemented(
        message = "this is not a processor with state",
        label = "expected `fn(&mut Exchange, &State) -> Result<(), E>`, sync or async",
        note = "`State` is the type of `state`, and `E` is any error that converts into `BoxError`"
    )]
    IsStateful<S: ?Sized, K> where StatefulFn<S, K>;
}

pub fn sink<T: IsSink<T, Out>, Out>(value: T) -> Out {
    T::pass(value)
}

pub fn requested<T: IsRequested<T, Out>, Out>(value: T) -> Out {
    T::pass(value)
}

pub fn step<T: IsStep<T, Out>, Out>(value: T) -> Out {
    T::pass(value)
}

pub fn predicate<T: IsPredicate<T, Out>, Out>(value: T) -> Out {
    T::pass(value)
}

pub fn constant<T: IsValue<T, Out>, Out>(value: T) -> Out {
    T::pass(value)
}

/// Also gives the closure its signature, so that it needs no annotations.
pub fn closure<F: Fn(&Exchange) -> R, R: IsValue<F, Out>, Out>(closure: F) -> Out {
    R::pass(closure)
}

pub fn expression<T: IsExpression<T, Out>, Out>(value: T) -> Out {
    T::pass(value)
}

pub fn key<'a, T: IsKey<&'a T, Out>, Out>(value: &'a T) -> Out {
    T::pass(value)
}

pub fn processor<T: IsProcessor<T, Out>, Out>(value: T) -> Out {
    T::pass(value)
}

pub fn stateful<T: IsStateful<T, Out>, Out>(value: T) -> Out {
    T::pass(value)
}
