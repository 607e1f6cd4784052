//! The errors and warnings of one macro call.

use std::fmt::Display;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::LitStr;

use crate::grammar::Fault;

#[derive(Default)]
pub(crate) struct Diagnostics {
    errors: Vec<syn::Error>,
    warnings: Vec<TokenStream>,
}

impl Diagnostics {
    pub(crate) fn error(&mut self, span: Span, message: impl Display) {
        self.errors.push(syn::Error::new(span, message));
    }

    pub(crate) fn error_count(&self) -> usize {
        self.errors.len()
    }

    /// Reports an error that underlines all of `tokens`.
    pub(crate) fn error_on(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.errors.push(syn::Error::new_spanned(tokens, message));
    }

    /// Parses a literal's text, and reports each fault at the literal.
    pub(crate) fn parse<T>(
        &mut self,
        literal: &LitStr,
        grammar: impl FnOnce(&str) -> Result<T, Vec<Fault>>,
    ) -> Option<T> {
        let text = literal.value();
        let report = |faults: Vec<Fault>| {
            for fault in faults {
                self.error(literal.span(), with_caret(&text, &fault));
            }
        };
        grammar(&text).map_err(report).ok()
    }

    /// Reports a warning. Stable Rust gives macros no way to do so, so this emits a use of a
    /// deprecated function whose note is `message`.
    pub(crate) fn warning(&mut self, span: Span, name: &str, message: &str) {
        let declared = Ident::new(name, Span::call_site());
        let used = Ident::new(name, span);
        let usage = quote_spanned!(span=> hazard::#used(););
        self.warnings.push(quote!({
            mod hazard {
                #[deprecated(note = #message)]
                pub(super) const fn #declared() {}
            }
            #usage
        }));
    }

    /// Adds a block of code that gives a warning only if rustc finds a reason for one.
    pub(crate) fn add_statement(&mut self, block: TokenStream) {
        self.warnings.push(block);
    }

    /// The text of each error.
    pub(crate) fn into_messages(self) -> impl Iterator<Item = String> {
        self.errors.into_iter().map(|error| error.to_string())
    }

    /// Puts the errors and warnings before `value`. The value stays in the output after an error,
    /// so that code which uses it does not fail too.
    pub(crate) fn attach_to(self, value: TokenStream) -> TokenStream {
        if self.errors.is_empty() && self.warnings.is_empty() {
            return value;
        }
        let errors = self.errors.iter().map(syn::Error::to_compile_error);
        let warnings = self.warnings;
        quote!({ #(#errors)* #(#warnings)* #value })
    }
}

/// Reports an error on `tokens` and returns `None`, so that a check can fail in one expression.
pub(crate) fn refuse<T>(
    tokens: impl ToTokens,
    message: impl Display,
    diagnostics: &mut Diagnostics,
) -> Option<T> {
    diagnostics.error_on(tokens, message);
    None
}

/// The fault's message, with the literal's text and carets under the faulty part. Stable Rust
/// cannot underline part of a literal itself.
fn with_caret(text: &str, fault: &Fault) -> String {
    const CONTEXT: usize = 40;
    if text.is_empty() {
        return fault.message.clone();
    }
    let column =
        |offset: usize| text.char_indices().take_while(|(index, _)| *index < offset).count();
    let start = column(fault.range.start);
    let width = column(fault.range.end).saturating_sub(start).clamp(1, 2 * CONTEXT);
    let skipped = start.saturating_sub(CONTEXT);
    let mut rest = text
        .chars()
        .skip(skipped)
        .map(|character| if character.is_control() { ' ' } else { character });
    let shown: String = rest.by_ref().take(start - skipped + width + CONTEXT).collect();
    let before = if skipped > 0 { "…" } else { "" };
    let after = if rest.next().is_some() { "…" } else { "" };
    let indent = " ".repeat(start - skipped + before.chars().count());
    format!("{}\n  {before}{shown}{after}\n  {indent}{}", fault.message, "^".repeat(width))
}
