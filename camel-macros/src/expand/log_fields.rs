//! The route option `log_fields`.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;

use super::Expander;
use crate::tree::Step;

impl Expander {
    /// `tracing` needs the names of a span's fields at compile time, so the span is made here and not
    /// in the runtime.
    pub(super) fn log_fields(&self, step: &Step) -> TokenStream {
        let private = self.private();
        let function = self.item_for("log_fields", step);
        let values = Ident::new("values", Span::mixed_site());
        let names: Vec<String> =
            step.options.iter().map(|(name, _)| name.unraw().to_string()).collect();
        let indexes = (0..names.len()).map(Literal::usize_unsuffixed);
        let expressions = step.options.iter().map(|(_, value)| self.value(value));
        // At the highest level, no filter by level keeps a line and drops its fields.
        let span = quote! {
            #private::error_span!(target: "camel_runtime::fields", "fields", #(#names = #values[#indexes]),*)
        };
        quote!(#function(|#values| #span) #(.field(#names, #expressions))*)
    }
}
