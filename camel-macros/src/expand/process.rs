//! `process`, the one step whose expansion depends on the syntax of its argument. The runtime's
//! module of that name explains the second closure.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::Expander;
use crate::tree::{Step, Value};

impl Expander {
    pub(super) fn process(&self, step: &Step) -> TokenStream {
        let state = step.option("state").map(|(_, state)| self.value(state));
        let (function, is_literal) = match step.arguments.first() {
            Some(Value::Closure(closure)) if !closure.is_async => {
                let closure = &closure.expression;
                let name =
                    if state.is_some() { "process_closure_with_state" } else { "process_closure" };
                let (helper, state) = (self.item(name, step.span), state.iter());
                return quote!(#helper(#(#state,)* #closure));
            }
            Some(Value::Closure(closure)) => (&closure.expression, true),
            Some(Value::Rust(function)) => (function, false),
            _ => return quote!(()),
        };

        let span = function.span();
        let local = |name| Ident::new(name, Span::mixed_site().located_at(span));
        let (held, exchange) = (local("held"), local("exchange"));
        let helper = |name| self.item(name, span);
        let (handler, call) = match (state, is_literal) {
            (None, true) => (self.call("async_closure", function), quote!(#held(#exchange))),
            (Some(state), true) => {
                let typed = helper("async_closure_with_state");
                (quote!(#typed(#state, #function)), quote!((#held.1)(#exchange, &#held.0)))
            }
            (None, false) => {
                let handle = helper("Handler");
                (
                    self.call_checked("handler", "processor", function),
                    quote!(#handle::handle(#held, #exchange)),
                )
            }
            (Some(state), false) => {
                let (handler, handle) = (helper("handler_with_state"), helper("Handler"));
                let both = self.checked("stateful", &quote!(#state, #function), span);
                (quote!(#handler(#both)), quote!(#handle::handle(#held, #exchange)))
            }
        };
        let process = self.item("process", step.span);
        let invoke = quote_spanned!(Span::mixed_site().located_at(span)=> async |#held, #exchange| #call.await);
        quote!(#process(#handler, #invoke))
    }
}
