//! The flow checks: what is known of a message at each step of its route.
//!
//! `describe` turns a checked tree into an outline, by each step's entry in the table. `rules` finds
//! the mistakes and hazards in an outline. The macro runs them on one route, and `start()` runs them
//! on all the routes of a context, with what only the running program knows filled in.

mod claim_check;
pub(crate) mod describe;
pub(crate) mod endpoints;
mod reads;
pub(crate) mod rules;

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

macro_rules! sources {
    ($($module:literal),+) => {
        [$(($module, include_str!(concat!("rules/", $module, ".rs")))),+]
    };
}

/// The modules of `rules`, for the runtime to compile. A crate of procedural macros can export
/// nothing else, and a third crate would be one more for every user to build.
pub(crate) fn rules_source() -> TokenStream {
    let modules = sources!(
        "blocks", "built_in", "claims", "finding", "handlers", "hazards", "names", "outline",
        "pack", "reads", "spelling", "state", "walk"
    );
    let module = |(name, source): (&str, &str)| {
        let name = Ident::new(name, Span::call_site());
        let items: TokenStream = source.parse().unwrap_or_default();
        quote!(pub(crate) mod #name { #items })
    };
    modules.into_iter().map(module).collect()
}
