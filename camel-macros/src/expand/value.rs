use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;
use syn::spanned::Spanned;

use super::Expander;
use crate::grammar::filter::{Filter, Selection};
use crate::grammar::pattern::Pattern;
use crate::table::steps::{Kind, Words};
use crate::tree::{Endpoint, Name, Step, Value};

impl Expander {
    pub(super) fn argument(&self, kind: Kind, value: &Value) -> TokenStream {
        match (kind, value) {
            (Kind::Sink, Value::Endpoint(sink)) => self.sink(sink),
            (Kind::Processor, Value::Rust(step)) => self.checked("step", step, step.span()),
            (Kind::ErrorHandler, Value::Rust(handler)) => borrowed(handler).into_token_stream(),
            (_, Value::Absent) => self.absent(kind),
            (Kind::Status, _) => self.status(value),
            _ => self.value(value),
        }
    }

    fn status(&self, status: &Value) -> TokenStream {
        let private = self.private();
        let value = self.value(status);
        if matches!(status, Value::Expression(_)) {
            quote!(#private::ReplyStatus::from_message(#value))
        } else {
            quote!(#private::ReplyStatus::fixed(#value))
        }
    }

    fn sink(&self, sink: &Endpoint) -> TokenStream {
        match sink {
            Endpoint::Value(sink) => self.checked("sink", sink, sink.span()),
            uri @ Endpoint::Uri { .. } => self.endpoint(Some(uri)),
        }
    }

    /// The default of an optional argument, or a stand-in of the right type for a wrong one.
    fn absent(&self, kind: Kind) -> TokenStream {
        let private = self.private();
        match kind {
            Kind::Word(words) => {
                self.word(words, words.names.first().unwrap_or(&"Unknown"), Span::call_site())
            }
            Kind::Expression | Kind::MessageKey | Kind::ClaimKey => {
                quote!(#private::Fixed::text("\0"))
            }
            Kind::Predicate => quote!(#private::Truthy(#private::Fixed::null())),
            Kind::Assertion => quote!((#private::Truthy(#private::Fixed::null()), "")),
            Kind::Splitter => quote!(#private::lines()),
            Kind::Format(_) => quote!(#private::json()),
            Kind::Source | Kind::Sink => self.endpoint(None),
            Kind::Processor => quote!(#private::fragment(#private::stand_in(), ())),
            _ => quote!(#private::stand_in()),
        }
    }

    pub(super) fn value(&self, value: &Value) -> TokenStream {
        let private = self.private();
        match value {
            Value::Expression(expression) => self.expression(expression),
            Value::Predicate(condition) => self.condition(condition),
            Value::Name(name) => self.name(name),
            Value::Number(function, number) => self.call(function, number),
            Value::Flag(expr) | Value::Rust(expr) => quote!(#expr),
            Value::Closure(closure) => {
                let closure = &closure.expression;
                quote!(#closure)
            }
            Value::Duration(duration) => {
                let millis = Literal::u128_unsuffixed(duration.as_millis());
                quote!(#private::Duration::from_millis(#millis))
            }
            Value::ComputedDuration(duration) => self.call("duration", duration),
            Value::Word(words, word, span) => self.word(words, word, *span),
            Value::Filter(filter) => self.filter(filter),
            Value::Pattern(pattern) => self.pattern(pattern),
            Value::Patterns(patterns) => self.patterns(patterns),
            Value::Endpoint(endpoint) => self.endpoint(Some(endpoint)),
            Value::Repository(function, repository) => self.call(function, &borrowed(repository)),
            Value::Assertion(condition, written) => {
                let condition = self.condition(condition);
                quote!((#condition, #written))
            }
            Value::Endpoints(sinks) => {
                let sinks = sinks.iter().map(|sink| self.sink(sink));
                quote!(#private::list([#(#private::recipient(#sinks)),*]))
            }
            Value::Splitter(splitter) => self.splitter(splitter),
            Value::Format(format) => self.format(format),
            Value::Combine(combine) => self.combine(combine),
            Value::Size(bytes) => Literal::usize_unsuffixed(*bytes).into_token_stream(),
            Value::Text(text) => quote!(#text),
            Value::Names(names) => quote!(&[#(#names),*]),
            Value::AsciiChar(character) => quote!(#character),
            Value::Absent => quote!(#private::stand_in()),
        }
    }

    /// Passes the user's expression to one of the runtime's functions.
    pub(super) fn call(&self, function: &str, argument: &Expr) -> TokenStream {
        let function = self.item(function, argument.span());
        quote!(#function(#argument))
    }

    /// Wraps the user's value in a call of the runtime's argument check named `check`, so that a
    /// value of the wrong type gets a clear error.
    pub(super) fn checked(&self, check: &str, value: &impl ToTokens, span: Span) -> TokenStream {
        let argument_checks = self.item("argument_checks", span);
        let check = Ident::new(check, span);
        quote_spanned!(span=> #argument_checks::#check(#value).0)
    }

    /// [`Self::call`] with a value that has been [`Self::checked`].
    pub(super) fn call_checked(&self, function: &str, check: &str, value: &Expr) -> TokenStream {
        let function = self.item(function, value.span());
        let value = self.checked(check, value, value.span());
        quote!(#function(#value))
    }

    /// The type and the `matches` of an `on_exception` or `do_catch`, as one argument.
    pub(super) fn selector(&self, step: &Step) -> TokenStream {
        let Some(Value::Rust(kind)) = step.arguments.first() else {
            let private = self.private();
            return quote!(#private::stand_in());
        };
        if let Some((option, Value::Rust(pattern))) = step.option("matches") {
            let matches = self.item_at("matches", option.span(), step.punctuation);
            let error = Ident::new("error", Span::mixed_site());
            quote!(#matches::<#kind>(move |#error| ::core::matches!(#error, #pattern)))
        } else {
            let all_errors = self.item("all_errors", kind.span());
            quote!(#all_errors::<#kind>())
        }
    }

    pub(super) fn name(&self, name: &Name) -> TokenStream {
        let private = self.private();
        match name {
            Name::Literal(text) => quote!(#private::Text::from_static(#text)),
            Name::Computed(expr) => self.call("name", &borrowed(expr)),
        }
    }

    /// `snake_case` words become `CamelCase` variants.
    pub(super) fn word(&self, words: &Words, word: &str, span: Span) -> TokenStream {
        if words.runtime_type.is_empty() {
            return quote_spanned!(span=> #word);
        }
        let capitalised = |part: &str| {
            part.chars()
                .take(1)
                .flat_map(char::to_uppercase)
                .chain(part.chars().skip(1))
                .collect::<String>()
        };
        let variant = Ident::new(&word.split('_').map(capitalised).collect::<String>(), span);
        let runtime_type = self.item(words.runtime_type, Span::call_site());
        quote!(#runtime_type::#variant)
    }

    fn filter(&self, filter: &Filter) -> TokenStream {
        let private = self.private();
        let body = Ident::new(&format!("{:?}", filter.body), Span::call_site());
        let [restored, removed] = [&filter.restored, &filter.removed].map(|selection| {
            let (variant, patterns) = match selection {
                Selection::Only(patterns) => (quote!(Only), self.patterns(patterns)),
                Selection::AllBut(patterns) => (quote!(AllBut), self.patterns(patterns)),
            };
            quote!(#private::Selection::#variant(#patterns))
        });
        quote!(#private::claim_check_filter(#private::BodyRule::#body, #restored, #removed))
    }

    fn patterns(&self, patterns: &[Pattern]) -> TokenStream {
        let private = self.private();
        let patterns = patterns.iter().map(|pattern| self.pattern(pattern));
        quote!(#private::list([#(#patterns),*]))
    }

    fn pattern(&self, pattern: &Pattern) -> TokenStream {
        let private = self.private();
        match pattern {
            Pattern::Exact(name) => quote!(#private::Pattern::Exact(#name)),
            Pattern::Prefix(prefix) => quote!(#private::Pattern::Prefix(#prefix)),
            Pattern::Regex(regex) => {
                quote!(#private::Pattern::Regex(#private::LateRegex::new(#regex)))
            }
        }
    }
}

/// Borrows `expr` and does not move it, so that the user can name one variable in several steps.
pub(super) fn borrowed(expr: &Expr) -> Expr {
    let binds_tightly = matches!(
        expr,
        Expr::Path(_)
            | Expr::Lit(_)
            | Expr::Call(_)
            | Expr::MethodCall(_)
            | Expr::Field(_)
            | Expr::Macro(_)
            | Expr::Index(_)
    );
    Expr::Verbatim(if binds_tightly {
        quote_spanned!(expr.span()=> &#expr)
    } else {
        quote_spanned!(expr.span()=> &(#expr))
    })
}

pub(super) fn optional(text: Option<&impl quote::ToTokens>) -> TokenStream {
    text.map_or_else(
        || quote!(::core::option::Option::None),
        |text| quote!(::core::option::Option::Some(#text)),
    )
}
