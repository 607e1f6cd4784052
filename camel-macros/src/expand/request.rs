use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::Expander;
use crate::tree::{Endpoint, Step, Value};

impl Expander {
    pub(super) fn request(&self, step: &Step) -> TokenStream {
        let endpoint = match step.arguments.first() {
            Some(Value::Endpoint(Endpoint::Value(value))) => {
                self.checked("requested", value, value.span())
            }
            Some(Value::Endpoint(uri @ Endpoint::Uri { spec, .. }))
                if spec.has_reply_addresses() =>
            {
                self.reading(step.typing.read, step.argument_span(), || self.endpoint(Some(uri)))
            }
            // The mistake has been reported, and the usual stand-in would add one of rustc's.
            _ => return quote!(()),
        };
        let function = self.item_for("request", step);
        let options = self.options(step);
        quote_spanned!(step.span=> #function(#endpoint) #options)
    }
}
