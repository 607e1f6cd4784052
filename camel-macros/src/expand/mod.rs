//! A checked tree to Rust. The output only builds values: the logic is in the runtime.

mod block;
mod endpoint;
mod expression;
mod flow;
mod function;
mod json_query;
mod location;
mod log_fields;
mod outline;
mod placeholder;
mod process;
mod request;
mod sql;
mod typed;
mod value;
mod xpath;

use block::{Built, Guards, MAX_FRAGMENT_HEIGHT};
use location::Locations;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use crate::flow::describe::Parts;
use crate::tree::{Fragment, Route, Step};

pub(crate) struct Expander {
    runtime: TokenStream,
    locations: Locations,
    typed: typed::Context,
}

impl Expander {
    pub(crate) fn new(runtime: TokenStream) -> Self {
        Self { runtime, locations: Locations::default(), typed: typed::Context::default() }
    }

    /// An item of the runtime's hidden module. Errors in a call of it point at `span`.
    fn item(&self, name: &str, span: Span) -> TokenStream {
        self.item_at(name, span, span)
    }

    /// The runtime's item for a step, spanned so that an editor shows its documentation on the
    /// step's name. The rest of the path takes the punctuation's span, or the editor would show the
    /// modules too.
    fn item_for(&self, name: &str, step: &Step) -> TokenStream {
        self.item_at(name, step.span, step.punctuation)
    }

    fn item_at(&self, name: &str, span: Span, path: Span) -> TokenStream {
        let place = |mut token: proc_macro2::TokenTree| {
            token.set_span(token.span().located_at(path));
            token
        };
        let runtime: TokenStream = self.runtime.clone().into_iter().map(place).collect();
        let name = if name == "loop" { Ident::new_raw(name, span) } else { Ident::new(name, span) };
        quote_spanned!(path=> #runtime::__private::#name)
    }

    /// The path of the runtime's hidden module, for items that correspond to none of the user's
    /// tokens.
    fn private(&self) -> TokenStream {
        let runtime = &self.runtime;
        quote!(#runtime::__private)
    }

    pub(crate) fn route(&self, route: &Route) -> TokenStream {
        let source = self.located_step(&route.source, Guards::Off).code;
        let options = self.route_options(&route.options);
        let needs_guards = |option: &Step| {
            matches!(option.spec.name, "redelivery" | "on_exception" | "error_handler" | "window")
        };
        let guards = if route.options.iter().any(needs_guards) { Guards::On } else { Guards::Off };
        let first = location::reference(0);
        let locations = location::list();
        let types = &route.fragment.types;
        // The caller of a typed endpoint may have no types, and pass the body encoded.
        let decode =
            types.signature.map(|source| self.decode(source.takes, route.source.punctuation));
        let opening = decode.into_iter().map(Built::flat).collect();
        let steps = self.block_after(opening, &route.fragment.steps, guards).code;
        let outline = self.outline(Parts::of_route(route));
        let value = quote!(#source #options .with(#first, #outline) .steps(&#locations, #steps));
        self.with_locations(
            &self.with_witnesses(types, &self.with_recovered(&route.fragment, value)),
        )
    }

    pub(crate) fn fragment(&self, fragment: &Fragment) -> TokenStream {
        let steps =
            self.boxed_above(MAX_FRAGMENT_HEIGHT, self.block(&fragment.steps, Guards::On)).code;
        let private = self.private();
        let outline = self.outline(Parts::of_fragment(fragment));
        let value = fragment.types.signature.map_or_else(
            || quote!(#private::fragment(#outline, #steps)),
            |signature| self.typed_fragment(signature, &outline, &steps),
        );
        self.with_locations(
            &self.with_witnesses(&fragment.types, &self.with_recovered(fragment, value)),
        )
    }

    pub(crate) fn policy(&self, policy: &Fragment) -> TokenStream {
        let private = self.private();
        let parts = self.route_options(&policy.steps);
        let outline = self.outline(Parts::of_policy(policy));
        let parts =
            self.with_recovered(policy, quote!(#private::Policy::outlined(#outline) #parts));
        let parts = self.with_witnesses(&policy.types, &parts);
        self.with_locations(&quote!(#private::shared_policy(move || #parts)))
    }

    fn route_options(&self, options: &[Step]) -> TokenStream {
        let with = |option| {
            let option = self.located_step(option, Guards::Off);
            let location = location::reference(option.location);
            let code = option.code;
            quote!(.with(#location, #code))
        };
        options.iter().map(with).collect()
    }

    fn with_recovered(&self, fragment: &Fragment, value: TokenStream) -> TokenStream {
        if fragment.recovered_closures.is_empty() && fragment.recovered_steps.is_empty() {
            return value;
        }
        let closures = fragment.recovered_closures.iter().map(|closure| {
            let helper = self.item(
                if closure.is_async { "salvage_async" } else { "salvage" },
                Span::call_site(),
            );
            let closure = &closure.expression;
            quote!(#helper(#closure))
        });
        let steps =
            fragment.recovered_steps.iter().map(|step| self.located_step(step, Guards::Off).code);
        quote!({ #(#closures;)* #(let _ = #steps;)* #value })
    }
}
