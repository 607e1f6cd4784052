//! The steps of a typed stretch, and the relations between their types. The runtime's `typed` module
//! explains how the compiler is made to check them.

mod closure;
mod path;
mod steps;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

pub(super) use closure::borrowed_state;

use super::Expander;
use crate::typing::{Check, Relation, Types, Witness};

/// What the expander knows of the argument that it is in.
#[derive(Default)]
pub(super) struct Context {
    /// The type that closures and paths read, and where the argument is written.
    reading: Cell<Option<(Witness, Span)>>,
    /// The names in paths whose body may turn out to be untyped.
    unknown_fields: RefCell<BTreeSet<String>>,
}

impl Expander {
    /// Runs `build` for an argument at `span` that reads a body of the type `read`.
    pub(super) fn reading<T>(
        &self,
        read: Option<Witness>,
        span: Span,
        build: impl FnOnce() -> T,
    ) -> T {
        let outer = self.typed.reading.replace(read.map(|read| (read, span)));
        let code = build();
        self.typed.reading.set(outer);
        code
    }

    /// An item of the runtime's hidden module for typed bodies.
    pub(super) fn typed_item(&self, name: &str, span: Span) -> TokenStream {
        self.typed_item_at(name, span, span)
    }

    /// As [`Self::item_at`].
    fn typed_item_at(&self, name: &str, span: Span, path: Span) -> TokenStream {
        let module = self.item("typed", path);
        let name = Ident::new(name, span);
        quote_spanned!(path=> #module::#name)
    }

    /// `span`, as if it were written in the macro that the user has called.
    fn in_macro(&self, span: Span) -> Span {
        let runtime = self.runtime.clone().into_iter().next();
        runtime.map_or(span, |token| token.span().located_at(span))
    }

    /// The witness as an expression. An error that is about it points at `span`.
    fn witness(&self, witness: Witness, span: Span) -> TokenStream {
        if witness == Witness::UNTYPED {
            let [function, untyped] =
                ["witness", "Untyped"].map(|name| self.typed_item(name, span));
            return quote_spanned!(span=> #function::<#untyped>());
        }
        let body = self.typed_item("body", span);
        let variable = variable(witness.number);
        quote_spanned!(span=> #body(#variable))
    }

    /// Declares the witnesses that `value` uses. Each gets its type from its first use.
    pub(super) fn with_witnesses(&self, types: &Types, value: &TokenStream) -> TokenStream {
        let private = self.private();
        if types.witnesses == 0 {
            return value.clone();
        }
        let variables = (1..=types.witnesses).map(variable);
        let fields = self.unknown_fields();
        let value = self.with_checks(&[], value.clone(), &types.at_end);
        quote!({
            #fields
            #(let #variables = #private::typed::witness();)*
            #value
        })
    }

    pub(super) fn with_checks(
        &self,
        before: &[Check],
        code: TokenStream,
        after: &[Check],
    ) -> TokenStream {
        if before.is_empty() && after.is_empty() {
            return code;
        }
        let [before, after] =
            [before, after].map(|checks| checks.iter().map(|check| self.check(check)));
        let built = Ident::new("built", Span::mixed_site());
        quote!({ #(#before;)* let #built = #code; #(#after;)* #built })
    }

    fn check(&self, (relation, span): &Check) -> TokenStream {
        let span = *span;
        let item = |name: &str| self.typed_item(name, span);
        let at = |witness: &Witness| self.witness(*witness, span);
        let hand_on = |check: &str, arguments: TokenStream, to: &Witness| {
            let [hand_on, check] = ["hand_on", check].map(item);
            let to = at(to);
            quote_spanned!(span=> #hand_on(#check::check(#arguments).0, #to))
        };
        let holds = |check: &str, arguments: TokenStream| {
            let check = item(check);
            quote_spanned!(span=> #check::check(#arguments))
        };
        let both = |first: &Witness, second: &Witness| {
            let [first, second] = [first, second].map(at);
            quote!(#first, #second)
        };
        match relation {
            Relation::Named(written, witness) => {
                let function = item("witness");
                hand_on("CanBeRead", quote_spanned!(span=> #function::<#written>()), witness)
            }
            Relation::Holds(check, witness) => holds(check, at(witness)),
            Relation::HoldsOfBoth(check, first, second) => holds(check, both(first, second)),
            Relation::HandsOn(check, from, to) => hand_on(check, at(from), to),
            Relation::HoldsIfSuspect(check, witness) => {
                let witness = at(witness);
                holds(check, quote_spanned!(span=> #witness.camel_suspect()))
            }
            Relation::Derives(function, from, to) => {
                let function = item(function);
                let arguments = both(from, to);
                quote_spanned!(span=> #function(#arguments))
            }
            Relation::Payload(ticket, payload) => {
                let [ticket, payload] = [ticket, payload].map(at);
                quote_spanned!(span=> #ticket.camel_payload(#payload))
            }
            Relation::Agree(first, second, to) => {
                // As two arguments, the first would decide the type that the second must have, and
                // the compiler would word the error itself.
                let pair = item("pair");
                let both = both(first, second);
                hand_on("SameOnEveryPath", quote_spanned!(span=> #pair(#both)), to)
            }
            Relation::Common(first, second, to) => {
                let paths = item("Paths");
                let arguments = both(first, second);
                let to = at(to);
                quote_spanned!(span=> #paths(#arguments).camel_common(#to))
            }
            Relation::Columns(record, names) => self.columns_read(*record, names, span),
        }
    }
}

fn variable(number: usize) -> Ident {
    format_ident!("body_{number}", span = Span::mixed_site())
}

/// A variable of the generated code, which the user's code cannot see. Errors about it point at `span`.
fn local(name: &str, span: Span) -> Ident {
    format_ident!("__camel_{name}", span = span)
}
