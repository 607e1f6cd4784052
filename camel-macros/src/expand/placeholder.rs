//! Steps and options whose arguments have `{{placeholders}}`.
//!
//! Such a step is built as usual, with a stand-in for each of those arguments. A function beside it
//! sets the real values, and the runtime calls that at `start()`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};

use super::Expander;
use crate::table::steps::Place;
use crate::tree::{Placeholder, Splitter, Step, Value};

impl Expander {
    pub(super) fn stand_in_for(&self, placeholder: &Placeholder) -> TokenStream {
        let private = self.private();
        let constant = format_ident!("{}", placeholder.reader.to_uppercase());
        quote!(#private::Placeholders::#constant)
    }

    /// `built` as it is, or with the function that fills the placeholders of `step`.
    pub(super) fn with_placeholders(&self, step: &Step, built: TokenStream) -> TokenStream {
        let setters = self.setters(step);
        if setters.is_empty() {
            return built;
        }
        let is_option = matches!(step.spec.place, Place::RouteOption { .. });
        let wrapper = if is_option { "configured_option" } else { "configured" };
        let wrapper = self.item(wrapper, Span::call_site());
        let [held, values] = variables();
        quote!(#wrapper(#built, |#held, #values| #held #setters))
    }

    /// A method call for each value of `step` that has a placeholder. An option has the method of its
    /// name, a parameter has `argument`, and `form` reaches into a form such as `lines(..)`.
    fn setters(&self, step: &Step) -> TokenStream {
        let [held, values] = variables();
        let parameters = step.spec.parameters.iter().zip(&step.arguments).map(|(it, value)| {
            let noun = it.name.split_once(' ').map_or(it.name, |(_, noun)| noun);
            (format_ident!("argument"), format!("the {noun}"), value)
        });
        let options =
            step.options.iter().map(|(name, value)| (name.clone(), format!("`{name}`"), value));
        let setter = |(mut method, what, value): (Ident, String, &Value)| match value {
            Value::Placeholder(Placeholder { reader, parts, .. }) => {
                method.set_span(Span::call_site());
                let reader = format_ident!("{reader}");
                let text = self.fixed_parts(parts);
                Some(quote!(.#method(#values.#reader(#what, &#text))))
            }
            Value::Format(form) | Value::Splitter(Splitter::Form(form)) => {
                let setters = self.setters(form);
                (!setters.is_empty()).then(|| quote!(.form(|#held| #held #setters)))
            }
            _ => None,
        };
        parameters.chain(options).filter_map(setter).collect()
    }
}

fn variables() -> [Ident; 2] {
    ["held", "values"].map(|name| Ident::new(name, Span::mixed_site()))
}
