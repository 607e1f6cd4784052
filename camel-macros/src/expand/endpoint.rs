use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

use super::Expander;
use super::function::Place;
use super::value::optional;
use crate::grammar::simple::Function;
use crate::grammar::uri::{Located, Part};
use crate::tree::{Endpoint, Setting, Value};

impl Expander {
    /// Expands an endpoint. `None` is one that had an error, and becomes a stand-in that compiles
    /// as a source or a sink.
    pub(crate) fn endpoint(&self, endpoint: Option<&Endpoint>) -> TokenStream {
        let runtime = &self.runtime;
        match endpoint {
            None => quote!(#runtime::endpoint::Direct::new("")),
            Some(Endpoint::Value(value)) => quote!(#value),
            Some(Endpoint::Uri { spec, span, constructor, path, options, .. }) => {
                let builder = Ident::new(spec.builder, *span);
                let path = self.setting(path);
                let options = options.iter().map(|(name, value)| {
                    let name = Ident::new(name.trim_end_matches('.'), Span::call_site());
                    let value = self.setting(value);
                    quote!(.#name(#value))
                });
                let constructor = Ident::new(constructor, *span);
                quote!(#runtime::endpoint::#builder::#constructor(#path) #(#options)*)
            }
        }
    }

    pub(crate) fn setting(&self, setting: &Setting) -> TokenStream {
        let private = self.private();
        match setting {
            Setting::Text(text) => quote!(#text),
            Setting::Named(name, value) => {
                let value = self.setting(value);
                quote!(#name, #value)
            }
            Setting::Count(count) => quote!(#count),
            Setting::Flag(flag) => quote!(#flag),
            Setting::Statement(statement) => self.statement(statement),
            Setting::Word(words, word) => self.word(words, word, Span::call_site()),
            Setting::Duration(duration) => self.value(&Value::Duration(*duration)),
            Setting::Parts(parts)
                if parts.iter().any(|part| matches!(part, Part::Function(..))) =>
            {
                let runtime = &self.runtime;
                let pieces = parts.iter().map(|part| self.piece(part));
                quote!(#runtime::endpoint::Template::from_pieces(#private::list([#(#pieces),*])))
            }
            Setting::Parts(parts) => self.fixed_parts(parts),
        }
    }

    fn piece(&self, part: &Part) -> TokenStream {
        let private = self.private();
        if let Part::Function(function, Located { value: written, .. }) = part {
            let is_field = matches!(function.source(), Function::Body(path) if self.is_typed(path));
            let function = self.function(function, Place::Address);
            if is_field {
                let make = quote!(#private::MakeField::new(move || #function));
                return quote!(#private::Piece::Field(#written, #make));
            }
            return quote!(#private::Piece::Function(#written, || #private::boxed_expression(#function)));
        }
        let text = self.fixed_parts(std::slice::from_ref(part));
        quote!(#private::Piece::Fixed(#text))
    }

    pub(super) fn fixed_parts(&self, parts: &[Part]) -> TokenStream {
        let private = self.private();
        let parts = parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(quote!(Text(#text))),
            Part::Placeholder { name, default } => {
                let default = optional(default.as_ref());
                Some(quote!(Placeholder { name: #name, default: #default }))
            }
            Part::Function(..) => None,
        });
        quote!(#private::Setting::from_parts(&[#(#private::UriPart::#parts),*]))
    }
}
