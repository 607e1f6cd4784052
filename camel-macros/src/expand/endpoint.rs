use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

use super::Expander;
use super::value::optional;
use crate::grammar::uri::Part;
use crate::tree::{Endpoint, Setting};

impl Expander {
    /// For a wrong endpoint, a stand-in that serves as source and sink.
    pub(crate) fn endpoint(&self, endpoint: Option<&Endpoint>) -> TokenStream {
        let runtime = &self.runtime;
        match endpoint {
            None => quote!(#runtime::endpoint::Direct::new("")),
            Some(Endpoint::Value(value)) => quote!(#value),
            Some(Endpoint::Uri { spec, span, path, options }) => {
                let (builder, path) = (Ident::new(spec.builder, *span), self.setting(path));
                let options = options.iter().map(|(name, value)| {
                    let (name, value) = (Ident::new(name, Span::call_site()), self.setting(value));
                    quote!(.#name(#value))
                });
                quote!(#runtime::endpoint::#builder::new(#path) #(#options)*)
            }
        }
    }

    fn setting(&self, setting: &Setting) -> TokenStream {
        let private = self.private();
        match setting {
            Setting::Text(text) => quote!(#text),
            Setting::Count(count) => quote!(#count),
            Setting::Flag(flag) => quote!(#flag),
            Setting::Word(words, word) => self.word(words, word, Span::call_site()),
            Setting::Parts(parts) => {
                let parts = parts.iter().map(|part| match part {
                    Part::Text(text) => quote!(Text(#text)),
                    Part::Placeholder { name, default } => {
                        let default = optional(default.as_ref());
                        quote!(Placeholder { name: #name, default: #default })
                    }
                });
                quote!(#private::Setting::from_parts(&[#(#private::UriPart::#parts),*]))
            }
        }
    }
}
