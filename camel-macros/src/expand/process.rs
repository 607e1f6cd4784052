//! `process`, the one step whose expansion depends on the syntax of its argument. The runtime's
//! module of that name explains the second closure.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::Expander;
use super::typed::borrowed_state;
use crate::tree::{Step, Value};

impl Expander {
    /// The value of the option `state`, if the step has it.
    pub(super) fn state(&self, step: &Step) -> Option<TokenStream> {
        let (option, state) = step.option("state")?;
        let mark = self.item_at("state", option.span(), step.punctuation);
        let state = self.value(state);
        Some(quote!(#mark(#state)))
    }

    pub(super) fn process(&self, step: &Step) -> TokenStream {
        let state = self.state(step);
        let (function, is_literal) = match step.arguments.first() {
            Some(Value::Closure(closure)) if !closure.is_async => {
                let closure = &closure.expression;
                let name =
                    if state.is_some() { "process_closure_with_state" } else { "process_closure" };
                let helper = self.item_for(name, step);
                let state = state.iter();
                return quote!(#helper(#(#state,)* #closure));
            }
            Some(Value::Closure(closure)) => (&closure.expression, true),
            Some(Value::Rust(function)) => (function, false),
            _ => return quote!(()),
        };

        let span = function.span();
        let local = |name| Ident::new(name, Span::mixed_site().located_at(span));
        let held = local("held");
        let exchange = local("exchange");
        let helper = |name| self.item(name, span);
        let (handler, call) = match (&state, is_literal) {
            (None, true) => (self.call("async_closure", function), quote!(#held(#exchange))),
            (None, false) => (self.checked("processor", function, span), quote!(#held(#exchange))),
            (Some(state), _) => {
                let typed = helper("async_closure_with_state");
                let handler = if is_literal {
                    quote!(#typed(#state, #function))
                } else {
                    let function = self.checked("stateful", function, span);
                    quote!((#state, #function))
                };
                let state = borrowed_state(&held, step.option_span("state"));
                (handler, quote!((#held.1)(#exchange, #state)))
            }
        };
        let outcome = helper("outcome");
        let finish = helper("finish");
        let result =
            if is_literal { quote!(#call.await) } else { quote!(#finish(#outcome(#call).await)) };
        let process = self.item_for("process", step);
        let invoke =
            quote_spanned!(Span::mixed_site().located_at(span)=> async |#held, #exchange| #result);
        quote!(#process(#handler, #invoke))
    }
}
