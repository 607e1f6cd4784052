//! The steps that are built differently for a typed body.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use crate::expand::Expander;
use crate::tree::{Splitter, Step, Value};
use crate::typing::{Children, Role, Signature, Witness};

impl Expander {
    /// The whole step, if it is not built by the runtime's function of its name.
    pub(in crate::expand) fn typed_step(&self, step: &Step) -> Option<TokenStream> {
        let span = step.argument_span();
        let function = || self.item_for(step.spec.name, step);
        Some(match (step.typing.role, step.arguments.first()?) {
            (Role::Decode(decoded), _) => {
                let function = function();
                let decoded = self.witness(decoded, span);
                let options = self.options(step);
                quote!(#function(#decoded) #options)
            }
            (Role::Map(types), Value::Rust(mapper)) => {
                let function = function();
                let [takes, gives] =
                    [types.takes, types.gives].map(|witness| self.witness(witness, span));
                let state = self.state(step).map(|state| (state, step.option_span("state")));
                let mapper = self.mapper(types, mapper, state);
                quote!(#function(#takes, #gives, #mapper))
            }
            (Role::Call(arriving, signature), value) => {
                let value = self.argument(step.spec.parameters.first()?.kind, value);
                let callee = self.typed_item("Callee", span);
                let method = format_ident!("camel_{}", step.spec.name, span = step.span);
                let types =
                    [arriving, signature.takes, signature.gives].map(|it| self.witness(it, span));
                quote_spanned!(span=> #callee(#value).#method(#(#types),*))
            }
            (Role::Enrich { function, reply, endpoint }, _) => {
                self.enrich(step, function, reply, endpoint)?
            }
            // The step follows a mistake, and its types have not been worked out.
            _ if matches!(step.spec.name, "body_as" | "map") => quote!(()),
            _ => return None,
        })
    }

    /// Calls `method` on an endpoint or fragment, which gives `signature` its types if it has any.
    fn callee(
        &self,
        value: &TokenStream,
        method: &Ident,
        signature: Signature,
        span: Span,
    ) -> TokenStream {
        let callee = self.typed_item("Callee", span);
        let [takes, gives] =
            [signature.takes, signature.gives].map(|witness| self.witness(witness, span));
        quote_spanned!(span=> #callee(#value).#method(#takes, #gives))
    }

    fn enrich(
        &self,
        step: &Step,
        function: Signature,
        reply: Witness,
        endpoint: Option<Signature>,
    ) -> Option<TokenStream> {
        let span = step.argument_span();
        let sink = self.reading(step.typing.read, span, || {
            Some(self.argument(step.spec.parameters.first()?.kind, step.arguments.first()?))
        })?;
        let to = self
            .item(if step.spec.name == "poll_enrich" { "read" } else { "to" }, step.punctuation);
        let send = endpoint.map_or_else(
            || quote!(#to(#sink)),
            |signature| self.callee(&sink, &Ident::new("camel_ask", span), signature, span),
        );
        // An editor shows the documentation of these functions on the names of the options.
        let marker = |name: &str| {
            Some(self.typed_item_at(name, step.option(name)?.0.span(), step.punctuation))
        };
        let (reply_option, combine_option) = (marker("reply")?, marker("combine")?);
        let (_, Value::Rust(combine)) = step.option("combine")? else { return None };
        let pair = self.typed_item("pair", step.punctuation);
        let [takes, reply, gives] = [function.takes, reply, function.gives]
            .map(|witness| self.witness(witness, step.punctuation));
        let combine = self.combiner(&quote!(#pair(#takes, #reply)), function.gives, combine);
        let enrich = self.typed_item_at("enrich", step.span, step.punctuation);
        Some(
            quote!(#enrich(#send, (#pair(#takes, #reply_option(#reply)), #gives), #combine_option(#combine))),
        )
    }

    /// The step's first argument, if it is built differently. `untyped` builds it as usual.
    pub(in crate::expand) fn typed_argument(
        &self,
        step: &Step,
        untyped: impl Fn() -> TokenStream,
    ) -> Option<TokenStream> {
        let span = step.argument_span();
        match (step.typing.role, step.arguments.first()?) {
            (Role::Endpoint(signature), _) => {
                Some(self.callee(&untyped(), &Ident::new("camel_types", span), signature, span))
            }
            (Role::Children(Children { parts: Some(parts), .. }), Value::Splitter(splitter)) => {
                match splitter {
                    Splitter::Items(list) => self.typed_items(
                        list.body_path()?,
                        parts,
                        &self.reading(None, span, untyped),
                    ),
                    Splitter::Rust(function) => self.typed_parts(function, parts),
                    Splitter::Form(_) | Splitter::XPath(_) => None,
                }
            }
            (Role::Children(Children { into: Some(record), .. }), _) if csv_of(step).is_some() => {
                let csv = untyped();
                let record = self.witness(record, span);
                Some(quote!(#csv.for_type(#record)))
            }
            _ => None,
        }
    }

    /// Adds what a typed body needs to a step that has been built as usual.
    pub(in crate::expand) fn typed_options(&self, step: &Step, code: TokenStream) -> TokenStream {
        let private = self.private();
        match (step.typing.role, step.typing.read, step.arguments.first()) {
            (Role::Lend, ..) => quote!(#code.passing(#private::Passing::Lent)),
            (Role::Rows(rows), ..) => {
                let rows = self.witness(rows, step.option_span("into"));
                quote!(#code.into_type(#rows))
            }
            (Role::Children(Children { gathered: Some(item), .. }), ..) => {
                let name = if step.spec.name == "aggregate" { "combine" } else { "collect" };
                let option = Ident::new(name, Span::call_site());
                let item = self.witness(item, step.punctuation);
                quote!(#code.#option(#private::typed::gathered(#item)))
            }
            (_, Some(body), Some(Value::Format(format))) => match format.option("columns") {
                Some((_, Value::Names(names))) => {
                    self.columns_written(body, names, &code, format.option_span("columns"))
                }
                _ => code,
            },
            _ => code,
        }
    }

    /// A step that goes first in the block of `step`.
    pub(in crate::expand) fn typed_opening(&self, step: &Step) -> Option<TokenStream> {
        let into = match step.typing.role {
            Role::Encode => return Some(self.decode(Witness::UNTYPED, step.punctuation)),
            Role::Children(children) => children.into?,
            _ => return None,
        };
        let private = self.private();
        let marker = self.typed_item_at("into", step.option("into")?.0.span(), step.punctuation);
        let part = self.witness(into, step.option_span("into"));
        let Some(csv) = csv_of(step) else {
            return Some(quote!(#private::body_as(#marker(#part))));
        };
        // Only these options matter here. The others may be Rust values, which are evaluated once.
        let marks = ["decimal", "thousands"].into_iter().filter_map(|name| csv.option(name));
        let marks = marks.map(|(option, mark)| {
            let option = Ident::new(&option.to_string(), Span::call_site());
            let mark = self.value(mark);
            quote!(.#option(#mark))
        });
        Some(quote!(#private::typed::record_as(#marker(#part), #private::csv_records() #(#marks)*)))
    }

    /// A step that follows `step`.
    pub(in crate::expand) fn typed_follower(&self, step: &Step) -> Option<TokenStream> {
        match step.typing.role {
            Role::Restore(payload) => Some(self.decode(payload, step.punctuation)),
            Role::Store(payload) => {
                let checked_in = self.typed_item("checked_in", step.punctuation);
                let payload = self.witness(payload, step.punctuation);
                Some(quote!(#checked_in(#payload)))
            }
            _ => None,
        }
    }

    pub(in crate::expand) fn decode(&self, witness: Witness, span: Span) -> TokenStream {
        let body_as = self.item("body_as", span);
        let witness = self.witness(witness, span);
        quote!(#body_as(#witness))
    }

    pub(in crate::expand) fn typed_fragment(
        &self,
        signature: Signature,
        outline: &TokenStream,
        steps: &TokenStream,
    ) -> TokenStream {
        let private = self.private();
        let [takes, gives] = [signature.takes, signature.gives]
            .map(|witness| self.witness(witness, Span::call_site()));
        quote!(#private::typed::fragment(#takes, #gives, #outline, #private::Boxed::new(#steps)))
    }
}

/// The splitter of a `split`, if it is `csv_records(..)`.
fn csv_of(step: &Step) -> Option<&Step> {
    match step.arguments.first()? {
        Value::Splitter(Splitter::Form(form)) if form.spec.name == "csv_records" => Some(form),
        _ => None,
    }
}
