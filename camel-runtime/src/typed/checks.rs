//! The compile errors of typed bodies. Nothing here does anything when the route runs.
//!
//! The macro calls each check as `Trait::check(..)`, since the compiler then quotes no bound of ours.
//! A check with an `Out` hands the type on to later steps, as the only item of a tuple. It has a
//! second impl that never applies, so that when it fails the compiler cannot tell `Out`, and says
//! nothing more about those steps.

use serde::de::DeserializeOwned;

use super::decode::Decode;
use super::ticket::Ticket;
use super::{BodyType, BodyValue, Untyped, Witness, witness};
use crate::__private::argument_checks::Never;

macro_rules! handing_on {
    ($($(#[$words:meta])+ $check:ident for $($bound:path),+;)+) => {$(
        $(#[$words])+
        pub trait $check<Out> {
            fn check(body: Witness<Self>) -> Out;
        }

        #[diagnostic::do_not_recommend]
        impl<T: $($bound +)+> $check<(Witness<T>,)> for T {
            fn check(body: Witness<T>) -> (Witness<T>,) {
                (body,)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: Never> $check<()> for T {
            fn check(_: Witness<T>) {}
        }
    )+};
}

handing_on! {
    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be the type of a body",
        label = "a typed body is read and written with serde",
        note = "give it `#[derive(Clone, Serialize, Deserialize)]`; it must also own its data, and be `Send` and `Sync`"
    )]
    CanBeRead for BodyValue, DeserializeOwned;

    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be read back",
        label = "the body comes here encoded",
        note = "give the type `#[derive(Deserialize)]`"
    )]
    CanBeReadBack for Decode;

    #[diagnostic::on_unimplemented(
        message = "`{Self}` must be `Clone` for this step",
        label = "the step takes the value, and a retry or a handler may need it again",
        note = "give the type `#[derive(Clone)]`"
    )]
    CanBeCopied for Clone;

    #[diagnostic::on_unimplemented(
        message = "the body has no type here",
        label = "this step needs a typed body",
        note = "put `.body_as(Type)` before it; an endpoint or fragment with no types ends a typed stretch"
    )]
    HasType for BodyValue;
}

/// Gives `to` the type that a check has handed on.
pub fn hand_on<T>(_: Witness<T>, _to: Witness<T>) {}

/// The witness itself. The macro gives this call the span of the user's token, where errors belong.
pub fn body<T>(witness: Witness<T>) -> Witness<T> {
    witness
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the type of a body",
    label = "a typed body is written with serde where it leaves",
    note = "give it `#[derive(Clone, Serialize)]`; it must also own its data, and be `Send` and `Sync`",
    note = "in a `Result`, the error must implement `std::error::Error`; a closure that awaits is written `async |value| ..`"
)]
pub trait CanBeWritten<Out> {
    fn check(self) -> Out;
}

#[diagnostic::do_not_recommend]
impl<T: BodyValue> CanBeWritten<(T,)> for T {
    #[inline]
    fn check(self) -> (T,) {
        (self,)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Never> CanBeWritten<()> for T {
    fn check(self) {}
}

#[diagnostic::on_unimplemented(
    message = "the body is `{Self}` on one path to this step, and `{Other}` on another",
    label = "this needs the body to have one type",
    note = "make every path end in the same type, or move this step into the block that makes its type",
    note = "a path may skip a `filter`, a `choice` with no `otherwise`, an `idempotent_consumer`, or a step that fails under a handler"
)]
pub trait SameOnEveryPath<Other, Out>: Sized {
    fn check(both: Witness<(Self, Other)>) -> Out;
}

/// A bound, and not one parameter written twice, so that both impls below fit any two types.
pub trait SameAs<Other> {}

impl<T> SameAs<T> for T {}

#[diagnostic::do_not_recommend]
impl<T: SameAs<Other>, Other> SameOnEveryPath<Other, (Witness<T>,)> for T {
    fn check(_: Witness<(T, Other)>) -> (Witness<T>,) {
        (witness(),)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Never, Other> SameOnEveryPath<Other, ()> for T {
    fn check(_: Witness<(T, Other)>) {}
}

/// A check that passes if the types are the same, or if either is [`Untyped`].
macro_rules! fitting {
    ($($(#[$words:meta])+ $check:ident;)+) => {$(
        $(#[$words])+
        pub trait $check<Wanted> {
            fn check(_: Witness<Self>, _: Witness<Wanted>) {}
        }

        #[diagnostic::do_not_recommend]
        impl<T> $check<T> for T {}

        #[diagnostic::do_not_recommend]
        impl<T: BodyValue> $check<Untyped> for T {}

        #[diagnostic::do_not_recommend]
        impl<T: BodyValue> $check<T> for Untyped {}
    )+};
}

fitting! {
    #[diagnostic::on_unimplemented(
        message = "this takes `{Wanted}`, but the body is `{Self}`",
        label = "expected a body of type `{Wanted}`",
        note = "make one with `.map(..)` first"
    )]
    IsTaken;

    #[diagnostic::on_unimplemented(
        message = "this endpoint answers with `{Wanted}`, but the route can end with `{Self}`",
        label = "its callers expect `{Wanted}`",
        note = "make every path end in that type, or in `stop()` or `fail(..)`"
    )]
    IsAnswer;

    #[diagnostic::on_unimplemented(
        message = "the endpoint answers with `{Self}`, not `{Wanted}`",
        label = "write `reply = {Self}`"
    )]
    IsReply;
}

#[diagnostic::on_unimplemented(
    message = "this parses the body as text, but here it is `{Self}`",
    label = "the body has been decoded already",
    note = "read a field, as in \"${{body.id}}\", split with a closure, or move this before `body_as`"
)]
pub trait IsText {
    fn check(_: Witness<Self>) {}
}

#[diagnostic::do_not_recommend]
impl IsText for Untyped {}

#[diagnostic::do_not_recommend]
impl IsText for String {}

#[diagnostic::on_unimplemented(
    message = "this `enrich` has no `reply` type, so the `{Self}` would be lost",
    label = "in a typed stretch it combines the body with a typed reply",
    note = "write `.enrich(endpoint, reply = Type, combine = |body, reply| ..)`, or use `.to(..)` to replace the body"
)]
pub trait MayBeReplaced {
    fn check(_: Witness<Self>) {}
}

#[diagnostic::do_not_recommend]
impl MayBeReplaced for Untyped {}

/// The types that are mistakes in some places. Rust has no bound for "any type but these", so method
/// lookup sorts them out: an inherent method is tried before that of a trait.
pub trait Suspect {
    /// The type itself. It is projected so that a type that is unknown after an error stays so.
    type Itself;
}

impl Suspect for () {
    type Itself = Self;
}

impl<T> Suspect for Option<T> {
    type Itself = Self;
}

impl<T, E> Suspect for Result<T, E> {
    type Itself = Self;
}

pub trait IsTicket {
    type Payload;
}

impl<T> IsTicket for Ticket<T> {
    type Payload = T;
}

#[allow(clippy::unused_self, reason = "method lookup goes by it")]
impl<T: Suspect> Witness<T> {
    pub fn camel_suspect(self) -> Witness<T::Itself> {
        witness()
    }
}

#[allow(clippy::unused_self, reason = "method lookup goes by it")]
impl<T: IsTicket> Witness<T> {
    pub fn camel_payload(self, _: Witness<T::Payload>) {}
}

pub trait AnyWitness: Sized {
    fn camel_suspect(self) -> Witness<Untyped> {
        witness()
    }

    fn camel_payload(self, _: Witness<Untyped>) {}

    fn camel_variants(self) -> &'static [&'static str] {
        &[]
    }
}

impl<T> AnyWitness for Witness<T> {}

#[diagnostic::on_unimplemented(
    message = "this returns `{Self}`, but `None` would not drop the message",
    label = "the route would go on with an empty body",
    note = "to drop messages use `.filter(..)` first; to fail them return a `Result`, as with `ok_or(..)`"
)]
pub trait IsAlwaysThere {
    fn check(_: Witness<Self>) {}
}

#[diagnostic::on_unimplemented(
    message = "the body is `{Self}` here, which is not a message to send",
    label = "this would send it",
    note = "a function returns `()` if its last line ends in `;`; to send nothing on purpose, put `.set_body(\"\")` first"
)]
pub trait IsWorthSending {
    fn check(_: Witness<Self>) {}
}

#[diagnostic::do_not_recommend]
impl IsAlwaysThere for Untyped {}

#[diagnostic::do_not_recommend]
impl IsAlwaysThere for () {}

#[diagnostic::do_not_recommend]
impl<T, E> IsAlwaysThere for Result<T, E> {}

#[diagnostic::on_unimplemented(
    message = "each part would be a `{Self}`",
    label = "an `Err` among these would go on as a message",
    note = "return one `Result` for them all, as with `.collect::<Result<Vec<_>, _>>()`"
)]
pub trait IsNoResult {
    fn check(_: Witness<Self>) {}
}

#[diagnostic::do_not_recommend]
impl IsNoResult for Untyped {}

#[diagnostic::do_not_recommend]
impl IsNoResult for () {}

#[diagnostic::do_not_recommend]
impl<T> IsNoResult for Option<T> {}

#[diagnostic::do_not_recommend]
impl IsWorthSending for Untyped {}

#[diagnostic::do_not_recommend]
impl<T> IsWorthSending for Option<T> {}

/// Two paths that meet at a step that can do without a type.
pub struct Paths<A, B>(pub Witness<A>, pub Witness<B>);

impl<T> Paths<T, T> {
    pub fn camel_common(self, _: Witness<T>) {}
}

pub trait DifferentPaths: Sized {
    fn camel_common(self, _: Witness<Untyped>) {}
}

impl<A, B> DifferentPaths for Paths<A, B> {}

pub fn ticket_of<T: BodyType>(_: Witness<T>, _: Witness<T::Ticket>) {}

pub fn batch_of<T: BodyType>(_: Witness<T>, _: Witness<T::Batch>) {}
