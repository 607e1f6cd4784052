//! A warning that appears only if rustc cannot resolve one of the user's names.
//!
//! `timeout(header("wait"))` is a mistake unless the user has a function or closure called `header`,
//! and a macro cannot see what is in scope. So the name stays as it is, and rustc reports it if it
//! is missing. The code here then adds our explanation. It calls a method on the name's value,
//! which settles a type variable. If the name is missing, rustc skips that call, the variable stays
//! open, and the next call picks a deprecated method. With a name that resolves, all of this is
//! ordinary Rust that does nothing.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Expr;

/// An expression with the value of `call`. `span` is that of the function's name.
pub(super) fn of_call(call: &Expr, span: Span, note: &str) -> TokenStream {
    let hidden = Span::mixed_site().located_at(span);
    let value = Ident::new("value", hidden);
    let test = test(&quote!(#value), "fixed_at_start", span, note);
    // Unlike a `let`, a `match` keeps the call's temporaries for as long as the user's code would.
    quote_spanned!(hidden=> match #call { #value => { #test } })
}

/// A statement that names the type `named`.
pub(super) fn of_type(named: &TokenStream, span: Span, note: &str) -> TokenStream {
    let marker = Ident::new("marker", Span::mixed_site());
    let test = test(&quote!(#marker), "java_exception", span, note);
    quote!({ let #marker = ::core::marker::PhantomData::<#named>; let _ = { #test }; })
}

fn test(value: &TokenStream, name: &str, span: Span, note: &str) -> TokenStream {
    let declared = Ident::new(name, Span::call_site());
    let used = Ident::new(name, span);
    let [outcome, passed] = ["outcome", "passed"].map(|name| Ident::new(name, Span::mixed_site()));
    quote! {
        mod hazard {
            pub(super) struct Value<T>(pub(super) T);
            pub(super) struct Outcome<Found>(pub(super) ::core::marker::PhantomData<Found>);
            impl<T> Value<T> {
                pub(super) fn settle(self, _: &Outcome<bool>) -> T { self.0 }
            }
            impl Outcome<bool> {
                pub(super) fn #declared(&self) {}
            }
            pub(super) trait Argument: ::core::marker::Sized {
                #[deprecated(note = #note)]
                fn #declared(self) {}
            }
            impl Argument for Outcome<()> {}
        }
        use hazard::Argument as _;
        let #outcome = hazard::Outcome(::core::marker::PhantomData);
        let #passed = hazard::Value(#value).settle(&#outcome);
        #outcome.#used();
        #passed
    }
}
