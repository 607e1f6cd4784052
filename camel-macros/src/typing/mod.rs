//! Follows the type of the body through a checked tree.
//!
//! A macro cannot see types. So this pass gives each place where the type may change a [`Witness`],
//! and notes on each step how its witnesses relate. `expand` writes those relations as Rust, and the
//! compiler works out the types. The runtime's `typed` module has the other half.

mod blocks;
mod claims;
mod needs;
mod steps;
mod walk;

use proc_macro2::{Span, TokenStream};
use walk::{Paths, Walk};

use crate::diagnostics::Diagnostics;
use crate::tree::{Fragment, Route, Step};

/// The type of the body at one place.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Witness {
    pub(crate) number: usize,
    /// False if it comes from a Rust value, such as an endpoint, which may have no types.
    pub(crate) is_surely_typed: bool,
}

impl Witness {
    /// A body that the macro knows to have no type.
    pub(crate) const UNTYPED: Self = Self { number: 0, is_surely_typed: false };
}

/// What is known of one macro call as a whole.
#[derive(Default)]
pub(crate) struct Types {
    /// They are numbered from one.
    pub(crate) witnesses: usize,
    /// What a typed source or a typed fragment takes and gives.
    pub(crate) signature: Option<Signature>,
    /// Checks that follow the last step.
    pub(crate) at_end: Vec<Check>,
}

#[derive(Clone, Copy)]
pub(crate) struct Signature {
    pub(crate) takes: Witness,
    pub(crate) gives: Witness,
}

/// What is known of one step.
#[derive(Default)]
pub(crate) struct Typing {
    /// The type that its closures and paths read, unless the body is untyped.
    pub(crate) read: Option<Witness>,
    pub(crate) role: Role,
    pub(crate) before: Vec<Check>,
    pub(crate) after: Vec<Check>,
}

/// How a step is built differently for a typed body.
#[derive(Clone, Copy, Default)]
pub(crate) enum Role {
    #[default]
    Untyped,
    /// The source, or a `wire_tap`, is a Rust value that may have types.
    Endpoint(Signature),
    /// The same for `to` and `step`, after which the route goes on with what it gives. For a sink that
    /// leaves the body alone, that is the type that arrives, which is the first field.
    Call(Witness, Signature),
    /// A `to` whose sink leaves the body alone.
    Lend,
    Decode(Witness),
    /// An `sql` whose rows become a value of this type.
    Rows(Witness),
    Map(Signature),
    Enrich {
        function: Signature,
        reply: Witness,
        endpoint: Option<Signature>,
    },
    /// A `claim_check` that stores a body of this type.
    Store(Witness),
    Restore(Witness),
    /// A `split`, `multicast` or `aggregate`.
    Children(Children),
    /// A handler that can follow typed and untyped steps, and so sees the body encoded.
    Encode,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Children {
    /// What a splitter that reads the typed body gives.
    pub(crate) parts: Option<Witness>,
    /// What `into` makes of each part.
    pub(crate) into: Option<Witness>,
    /// The type of the bodies that are gathered into a `Vec`.
    pub(crate) gathered: Option<Witness>,
}

/// A relation, and the token at which the compiler reports it if it does not hold.
pub(crate) type Check = (Relation, Span);

/// The names are those of the traits and functions in the runtime's `typed::checks`.
pub(crate) enum Relation {
    /// The witness is of the type that the user wrote.
    Named(TokenStream, Witness),
    Holds(&'static str, Witness),
    HoldsOfBoth(&'static str, Witness, Witness),
    /// The trait holds of the first, and the second is the same type unless it does not.
    HandsOn(&'static str, Witness, Witness),
    /// The trait holds, if the type is one of the few that can be a mistake.
    HoldsIfSuspect(&'static str, Witness),
    /// The function makes the second type from the first.
    Derives(&'static str, Witness, Witness),
    /// The second is what the first is a ticket for, or untyped if that is no ticket.
    Payload(Witness, Witness),
    /// The two must be one type, which is the third.
    Agree(Witness, Witness, Witness),
    /// The third is their type if they have the same, and else untyped.
    Common(Witness, Witness, Witness),
    /// The names are fields of the type or, if it is a `Vec`, of its items.
    Columns(Witness, Vec<String>),
}

pub(crate) fn route(route: &mut Route, diagnostics: &mut Diagnostics) {
    let mut walk = Walk::new(diagnostics);
    walk.refuses_unchecked_paths = route.options.iter().any(|option| option.spec.name == "strict")
        && !route.fragment.warnings.allowed.contains(&"unchecked_path");
    let signature = walk.source(&mut route.source);
    route.options.iter_mut().for_each(|option| walk.route_option(option));
    walk.block(&mut route.fragment.steps);
    let mut at_end = Vec::new();
    if let Some(Signature { gives, .. }) = signature {
        let span = route.source.argument_span();
        let answers = walk.paths.reachable().iter();
        at_end.extend(answers.map(|end| (Relation::HoldsOfBoth("IsAnswer", *end, gives), span)));
    }
    if !finish(&walk, signature, at_end, &mut route.fragment) {
        route.source.typing = Typing::default();
        route.options.clear();
    }
}

pub(crate) fn fragment(fragment: &mut Fragment, diagnostics: &mut Diagnostics) {
    let mut walk = Walk::new(diagnostics);
    walk.block(&mut fragment.steps);
    let takes = |first: &Step| match first.typing.role {
        Role::Decode(takes) if first.option("format").is_none() => Some(takes),
        _ => None,
    };
    let mut at_end = Vec::new();
    let signature = fragment.steps.first().and_then(takes).map(|takes| {
        let ends: Paths = walk.paths.clone();
        Signature { takes, gives: walk.common(&ends, Span::call_site(), &mut at_end) }
    });
    finish(&walk, signature, at_end, fragment);
}

pub(crate) fn policy(policy: &mut Fragment, diagnostics: &mut Diagnostics) {
    let mut walk = Walk::new(diagnostics);
    policy.steps.iter_mut().for_each(|part| walk.route_option(part));
    finish(&walk, None, Vec::new(), policy);
}

/// Returns false if a mistake has left a gap in a typed route. Its steps are then left out, because
/// the compiler would check those after the gap against the wrong type.
fn finish(
    walk: &Walk<'_>,
    signature: Option<Signature>,
    at_end: Vec<Check>,
    fragment: &mut Fragment,
) -> bool {
    let has_rejected =
        !fragment.recovered_closures.is_empty() || !fragment.recovered_steps.is_empty();
    let has_gap = walk.has_gap || (has_rejected && walk.has_typed_step);
    if has_gap && walk.diagnostics.error_count() > 0 {
        fragment.steps.clear();
        fragment.recovered_closures.clear();
        fragment.recovered_steps.clear();
        return false;
    }
    fragment.types = Types { witnesses: walk.witnesses, signature, at_end };
    true
}
