//! The user's closures and functions over a typed body.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprClosure, Pat, ReturnType};

use super::local;
use crate::closure_syntax::{annotate_in_body, literal, mentions, takes_only_exchange};
use crate::expand::Expander;
use crate::expand::value::borrowed;
use crate::typing::{Signature, Witness};

impl Expander {
    /// The predicate for a closure or function, if the body may be typed.
    pub(in crate::expand) fn typed_predicate(&self, function: &Expr) -> Option<TokenStream> {
        let (body, span) = self.typed.reading.get()?;
        let predicate = self.typed_item("predicate", span);
        let witness = self.witness(body, span);
        let test = self.reader(body, function, None);
        Some(quote_spanned!(span=> #predicate(#witness, #test)))
    }

    /// The expression for a closure or function, if the body may be typed.
    pub(in crate::expand) fn typed_expression(&self, function: &Expr) -> Option<TokenStream> {
        let (body, span) = self.typed.reading.get()?;
        let [expression, returned, yielded] =
            ["expression", "returned", "CanBeYielded"].map(|name| self.typed_item(name, span));
        let witness = self.witness(body, span);
        // The text goes after the closure. An editor completes by expanding the macro again with a
        // word added, and expects the closure to be where it was.
        let text = function.to_token_stream().to_string();
        let convert =
            |value| quote_spanned!(span=> #yielded::into_value(#returned(#value).camel_output()));
        let read = self.reader(body, function, Some(&convert));
        Some(quote_spanned!(span=> #expression(#witness, #read, #text)))
    }

    /// The claim-check key for a Rust value or function, if the body may be typed.
    pub(in crate::expand) fn typed_key(&self, key: &Expr) -> Option<TokenStream> {
        let (body, span) = self.typed.reading.get()?;
        let is_key = self.typed_item("IsKeyOf", span);
        let witness = self.witness(body, span);
        let text = key.to_token_stream().to_string();
        let key = borrowed(key);
        Some(quote_spanned!(span=> #is_key::to_key(#witness, #key, #text)))
    }

    pub(super) fn typed_parts(&self, function: &Expr, parts: Witness) -> Option<TokenStream> {
        let (body, span) = self.typed.reading.get()?;
        let [parts_of, returned] = ["parts_of", "returned"].map(|name| self.typed_item(name, span));
        let [whole, parts] = [body, parts].map(|witness| self.witness(witness, span));
        let convert = |value| quote_spanned!(span=> ::core::result::Result::Ok(#returned(#value).camel_owned()));
        let read = self.reader(body, function, Some(&convert));
        Some(quote_spanned!(span=> #parts_of(#whole, #parts, #read)))
    }

    /// A closure over the body and the exchange that calls `function`. `convert` gets its result, taken
    /// out of any `Result`. That happens inside the closure, so the result may borrow from the body.
    fn reader(&self, body: Witness, function: &Expr, convert: Option<Convert<'_>>) -> TokenStream {
        let span = function.span();
        let mut rewritten = function.clone();
        if let Some(closure) =
            literal(&mut rewritten).filter(|closure| !takes_only_exchange(closure))
        {
            self.rewrite(closure, convert);
            return rewritten.into_token_stream();
        }
        let [held, value, exchange] = ["held", "value", "exchange"].map(|name| local(name, span));
        let reads = self.typed_item("ReadsBody", span);
        let witness = self.witness(body, span);
        let mut call = quote_spanned!(span=> #reads::read(&#held, #witness, #value, #exchange));
        if let Some(convert) = convert {
            call = self.converted(&call, convert, span);
        }
        let closure = quote_spanned!(span=> move |#value, #exchange| { #call });
        quote!({ let #held = #function; #closure })
    }

    /// Gives the user's closure a second parameter if it has one, and makes it convert its result.
    fn rewrite(&self, closure: &mut ExprClosure, convert: Option<Convert<'_>>) {
        let span = closure.body.span();
        if closure.inputs.len() == 1 {
            closure.inputs.push(Pat::Verbatim(quote!(_)));
        }
        if let Some(convert) = convert {
            let output = std::mem::replace(&mut closure.output, ReturnType::Default);
            let mut value = closure.body.to_token_stream();
            let exits = ["return", "?", "panic", "todo", "unimplemented", "unreachable"];
            let leaves_early = exits.iter().any(|exit| mentions(value.clone(), exit));
            if leaves_early || !matches!(output, ReturnType::Default) {
                let evaluate = self.typed_item("evaluate", span);
                value = quote!(#evaluate(|| #output #value));
            }
            let converted = self.converted(&value, convert, span);
            *closure.body = syn::Expr::Verbatim(quote!({ #converted }));
        }
        annotate_in_body(closure, 0);
    }

    /// Statements that pass `value` to `convert`, or return its error if it is an `Err`.
    fn converted(&self, value: &TokenStream, convert: Convert<'_>, span: Span) -> TokenStream {
        let returned = self.typed_item("returned", span);
        let result = local("result", span);
        let converted = convert(result.to_token_stream());
        let unwrapped = quote_spanned!(span=> #returned(#result).camel_result()?);
        quote! {
            let #result = #value;
            let #result = #unwrapped;
            #converted
        }
    }

    /// The function of `map`. `state` is the code for its option.
    pub(super) fn mapper(
        &self,
        types: Signature,
        function: &Expr,
        state: Option<(TokenStream, Span)>,
    ) -> TokenStream {
        let span = function.span();
        let [takes, gives] = [types.takes, types.gives].map(|witness| self.witness(witness, span));
        let [held, value] = ["held", "value"].map(|name| local(name, span));
        let state_span = state.as_ref().map(|(_, span)| *span);
        let state = state.map_or_else(|| quote!(()), |(state, _)| state);
        let borrowed_state = borrowed_state(&held, state_span.unwrap_or(span));
        let mut rewritten = function.clone();
        let (function_and_state, call) = match literal(&mut rewritten) {
            Some(closure) if closure.asyncness.is_none() => {
                self.rewrite(closure, Some(&|value| self.written(&value, span)));
                let at_once = self.typed_item("at_once", span);
                return quote_spanned!(span=> #at_once(#takes, #gives, #state, #rewritten));
            }
            Some(closure) => {
                self.rewrite(closure, None);
                let mapper = self.typed_item("async_mapper", span);
                (quote!(#mapper(#takes, #state, #rewritten)), quote!(#value, #borrowed_state))
            }
            None if state_span.is_some() => {
                (quote!((#state, #function)), quote!(#value, #borrowed_state))
            }
            None => (quote!(((), #function)), quote!(#value)),
        };
        let call = quote_spanned!(span=> (#held.1)(#call));
        self.awaited(
            &quote!(#takes, #gives, #function_and_state),
            &value.to_token_stream(),
            &call,
            span,
        )
    }

    /// The `combine` of `enrich`. `both` is the witness of the body and the reply, as a pair.
    pub(super) fn combiner(
        &self,
        both: &TokenStream,
        gives: Witness,
        function: &Expr,
    ) -> TokenStream {
        let span = function.span();
        let [held, value, reply] = ["held", "value", "reply"].map(|name| local(name, span));
        let mut rewritten = function.clone();
        let function_and_state = match literal(&mut rewritten) {
            Some(closure) => {
                let name = if closure.asyncness.is_some() { "async_combiner" } else { "combiner" };
                let typed = self.typed_item(name, span);
                self.rewrite(closure, None);
                quote!(#typed(#both, #rewritten))
            }
            None => function.to_token_stream(),
        };
        let gives = self.witness(gives, span);
        let call = quote_spanned!(span=> #held(#value, #reply));
        self.awaited(
            &quote!(#both, #gives, #function_and_state),
            &quote!((#value, #reply)),
            &call,
            span,
        )
    }

    /// A transform that runs `call`, and awaits its result if that is a future.
    fn awaited(
        &self,
        arguments: &TokenStream,
        pattern: &TokenStream,
        call: &TokenStream,
        span: Span,
    ) -> TokenStream {
        let [awaited, returned] = ["awaited", "returned"].map(|name| self.typed_item(name, span));
        let [held, future] = ["held", "future"].map(|name| local(name, span));
        let converted =
            self.converted(&quote!(#future.await), &|value| self.written(&value, span), span);
        let future_of_call = quote_spanned!(span=> #returned(#call).camel_await());
        let invoke = quote_spanned! {self.in_macro(span)=> async |#held, #pattern| {
            let #future = #future_of_call;
            #converted
        }};
        quote_spanned!(span=> #awaited(#arguments, #invoke))
    }

    /// `value` as the new body, once its type has been checked.
    fn written(&self, value: &TokenStream, span: Span) -> TokenStream {
        let check = self.typed_item("CanBeWritten", span);
        quote_spanned!(span=> ::core::result::Result::Ok(#check::check(#value).0))
    }
}

type Convert<'a> = &'a dyn Fn(TokenStream) -> TokenStream;

/// `&held.0`, placed so that a state of the wrong type is reported at `span`, where it is written.
pub(in crate::expand) fn borrowed_state(held: &proc_macro2::Ident, span: Span) -> TokenStream {
    let mut held = held.clone();
    held.set_span(held.span().located_at(span));
    quote_spanned!(span=> &#held.0)
}
