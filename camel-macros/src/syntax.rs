//! Tokens to a chain of calls. This stage knows the shape of a step, and of the table only which
//! steps take a type.

use std::iter::Peekable;

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};
use syn::{Expr, Token};

use crate::diagnostics::Diagnostics;
use crate::suggest::normalized;
use crate::table::steps::{self, Kind, StepSpec};

/// How deep blocks may nest.
pub(crate) const MAX_BLOCK_DEPTH: usize = 64;

/// `.name(arguments) { block }`.
pub(crate) struct Call {
    pub(crate) has_dot: bool,
    /// The span of the `.` before the name, or of the `(` if there is no dot.
    pub(crate) punctuation: Span,
    pub(crate) name: Ident,
    pub(crate) arguments: Vec<Argument>,
    /// Whether the arguments failed to parse. If so, some are missing, and the error has been
    /// reported.
    pub(crate) has_syntax_error: bool,
    pub(crate) block: Option<Block>,
}

impl Call {
    pub(crate) fn bare(name: Ident, arguments: Vec<Argument>) -> Self {
        Self {
            has_dot: false,
            punctuation: name.span(),
            name,
            arguments,
            has_syntax_error: false,
            block: None,
        }
    }
}

pub(crate) struct Argument {
    pub(crate) name: Option<Ident>,
    pub(crate) value: Expr,
}

pub(crate) struct Block {
    pub(crate) span: Span,
    pub(crate) calls: Vec<Call>,
}

/// Splits the input into the runtime's path, which the runtime's wrapper macro passes first as
/// `$crate;`, and the user's tokens.
pub(crate) fn split_runtime_path(input: TokenStream) -> (TokenStream, TokenStream) {
    let mut tokens = input.clone().into_iter();
    match (tokens.next(), tokens.next()) {
        (Some(runtime), Some(next)) if is_punct(&next, ';') => (runtime.into(), tokens.collect()),
        _ => (quote!(::camel_runtime), input),
    }
}

pub(crate) fn parse_chain(tokens: TokenStream, diagnostics: &mut Diagnostics) -> Vec<Call> {
    parse_nested(tokens, 0, diagnostics)
}

type Tokens = Peekable<std::vec::IntoIter<TokenTree>>;

fn parse_nested(tokens: TokenStream, depth: usize, diagnostics: &mut Diagnostics) -> Vec<Call> {
    let mut tokens: Tokens = without_invisible_groups(tokens).into_iter().peekable();
    let mut calls = Vec::new();
    while let Some(first) = tokens.next() {
        let has_dot = is_punct(&first, '.');
        let name = if has_dot {
            tokens.next_if(|next| matches!(next, TokenTree::Ident(_)))
        } else {
            Some(first.clone())
        };
        let has_parentheses =
            tokens.peek().is_some_and(|next| is_group(next, Delimiter::Parenthesis));
        match name {
            Some(TokenTree::Ident(name)) if has_dot || has_parentheses => {
                let punctuation = match tokens.peek() {
                    Some(TokenTree::Group(parentheses)) if !has_dot => parentheses.span_open(),
                    _ => first.span(),
                };
                calls.push(Call {
                    has_dot,
                    punctuation,
                    ..parse_call(name, &mut tokens, depth, diagnostics)
                });
            }
            _ if is_punct(&first, ';') || is_punct(&first, ',') => {
                diagnostics.error(
                    first.span(),
                    format!("remove this `{first}`: steps follow each other with nothing between"),
                );
            }
            _ => {
                diagnostics.error(first.span(), "expected a step, such as `.to(\"log:out\")`");
                while tokens.next_if(|next| !is_punct(next, '.')).is_some() {}
            }
        }
    }
    calls
}

fn parse_call(
    name: Ident,
    tokens: &mut Tokens,
    depth: usize,
    diagnostics: &mut Diagnostics,
) -> Call {
    // Java's spelling is found too, so that its only error is the one about its name.
    let spec =
        steps::STEPS.iter().find(|spec| normalized(spec.name) == normalized(&name.to_string()));
    let mut call = Call::bare(name, Vec::new());
    let parsed = match next_group(tokens, Delimiter::Parenthesis) {
        Some(parentheses) => {
            (|input: ParseStream<'_>| parse_arguments(input, spec, &mut call.arguments))
                .parse2(parentheses.stream())
                .map_err(|error| {
                    // The end of the input has no span of its own, so point at the `)`.
                    let at_end = error.to_string().starts_with("unexpected end of input");
                    syn::Error::new(
                        if at_end { parentheses.span_close() } else { error.span() },
                        error,
                    )
                })
        }
        None => Err(syn::Error::new(
            call.name.span(),
            format!("expected parentheses: `.{}(..)`", call.name),
        )),
    };
    if let Err(error) = parsed {
        diagnostics.error(error.span(), &error);
        call.has_syntax_error = true;
    }
    call.block = next_group(tokens, Delimiter::Brace).map(|braces| {
        if depth == MAX_BLOCK_DEPTH {
            diagnostics.error(braces.span_open(), too_deep());
            return Block { span: braces.span(), calls: Vec::new() };
        }
        Block { span: braces.span(), calls: parse_nested(braces.stream(), depth + 1, diagnostics) }
    });
    call
}

pub(crate) fn too_deep() -> String {
    format!("blocks nest at most {MAX_BLOCK_DEPTH} deep; move some to a `direct:` route")
}

fn parse_arguments(
    input: ParseStream<'_>,
    spec: Option<&StepSpec>,
    arguments: &mut Vec<Argument>,
) -> syn::Result<()> {
    while !input.is_empty() {
        let ahead = input.fork();
        let name = ahead
            .call(Ident::parse_any)
            .ok()
            .filter(|_| ahead.peek(Token![=]) && !ahead.peek(Token![==]));
        if name.is_some() {
            ahead.parse::<Token![=]>()?;
            input.advance_to(&ahead);
        }
        let kind = spec.and_then(|spec| match &name {
            None => spec.parameters.first().map(|first| first.kind),
            Some(name) => {
                spec.options.iter().find(|(known, _)| name == known).map(|(_, kind)| *kind)
            }
        });
        let value = match kind {
            Some(Kind::ErrorType | Kind::BodyType) => rust_type(input)?,
            Some(Kind::RustPattern) => pattern_and_guard(input)?,
            _ => input.parse()?,
        };
        if input.peek(Token![:]) {
            return Err(input.error("an option is written `name = value`"));
        }
        arguments.push(Argument { name, value });
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok(())
}

/// Parses the type of an error or a body. Anything that is not a type is parsed as
/// an expression, so that the check stage can explain the mistake.
fn rust_type(input: ParseStream<'_>) -> syn::Result<Expr> {
    let ahead = input.fork();
    match ahead.parse::<syn::Type>() {
        Ok(named) if ahead.is_empty() || ahead.peek(Token![,]) => {
            input.advance_to(&ahead);
            Ok(Expr::Verbatim(quote!(#named)))
        }
        _ => input.parse(),
    }
}

fn pattern_and_guard(input: ParseStream<'_>) -> syn::Result<Expr> {
    let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
    let word: Option<Token![if]> = input.parse()?;
    let guard: Option<Expr> = word.map(|_| input.parse()).transpose()?;
    Ok(Expr::Verbatim(quote!(#pattern #word #guard)))
}

/// Flattens the invisible groups that wrap tokens which were passed through a user's `macro_rules!`
/// macro.
fn without_invisible_groups(tokens: TokenStream) -> Vec<TokenTree> {
    let open = |token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
            without_invisible_groups(group.stream())
        }
        other => vec![other],
    };
    tokens.into_iter().flat_map(open).collect()
}

/// The expression inside any parentheses and invisible groups.
pub(crate) fn unwrapped(expression: &Expr) -> &Expr {
    match expression {
        Expr::Group(group) => unwrapped(&group.expr),
        Expr::Paren(parenthesised) => unwrapped(&parenthesised.expr),
        other => other,
    }
}

fn next_group(tokens: &mut Tokens, delimiter: Delimiter) -> Option<Group> {
    match tokens.next_if(|next| is_group(next, delimiter))? {
        TokenTree::Group(group) => Some(group),
        _ => None,
    }
}

fn is_group(token: &TokenTree, delimiter: Delimiter) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == delimiter)
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}
