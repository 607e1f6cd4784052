//! Finding a closure literal in an argument, and looking into it.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, ExprBlock, ExprClosure, Pat, Stmt, Token};

/// What an expression ends in, looking through blocks and parentheses.
pub(crate) fn tail(expression: &mut Expr) -> &mut Expr {
    let has_tail =
        |block: &ExprBlock| matches!(block.block.stmts.last(), Some(Stmt::Expr(_, None)));
    let is_wrapper = matches!(expression, Expr::Group(_) | Expr::Paren(_))
        || matches!(expression, Expr::Block(block) if has_tail(block));
    if !is_wrapper {
        return expression;
    }
    match expression {
        Expr::Group(group) => tail(&mut group.expr),
        Expr::Paren(parenthesised) => tail(&mut parenthesised.expr),
        Expr::Block(block) => match block.block.stmts.last_mut() {
            Some(Stmt::Expr(last, None)) => tail(last),
            _ => unreachable!("`has_tail` has seen it"),
        },
        other => other,
    }
}

pub(crate) fn literal(expression: &mut Expr) -> Option<&mut ExprClosure> {
    if let Expr::Closure(closure) = tail(expression) { Some(closure) } else { None }
}

pub(crate) fn copy_of_literal(expression: &Expr) -> Option<ExprClosure> {
    literal(&mut expression.clone()).cloned()
}

/// The two bars around the parameters, for an error to underline.
pub(crate) fn head(closure: &ExprClosure) -> TokenStream {
    let begin: Token![|] = closure.inputs_begin;
    let end: Token![|] = closure.inputs_end;
    quote::quote!(#begin #end)
}

pub(crate) fn mentions(tokens: TokenStream, wanted: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), wanted),
        other => other.to_string() == wanted,
    })
}

/// Whether the closure's only parameter is annotated as an `Exchange`.
pub(crate) fn takes_only_exchange(closure: &ExprClosure) -> bool {
    let [Pat::Type(only)] = closure.inputs.iter().collect::<Vec<_>>()[..] else { return false };
    only.ty.to_token_stream().into_iter().last().is_some_and(|name| name.to_string() == "Exchange")
}

/// Moves the annotations of the parameters from `first` on into `let` statements in the body. A
/// wrong type is then a plain mismatch at the annotation, and a reference coerces, as that of an
/// `Arc<App>` does to `&App`.
pub(crate) fn annotate_in_body(closure: &mut ExprClosure, first: usize) {
    let mut bindings = TokenStream::new();
    for (index, input) in closure.inputs.iter_mut().enumerate().skip(first) {
        let Pat::Type(annotated) = input else { continue };
        let span = syn::spanned::Spanned::span(&annotated.ty);
        let name = quote::format_ident!("__camel_argument_{index}", span = span);
        bindings.extend(quote::quote!(let #annotated = #name;));
        *input = Pat::Verbatim(name.into_token_stream());
    }
    if !bindings.is_empty() {
        let body = unbraced(&closure.body);
        *closure.body = Expr::Verbatim(quote::quote!({ #bindings #body }));
    }
}

/// A closure's body without its outer braces, which the compiler would call needless inside others.
pub(crate) fn unbraced(body: &Expr) -> TokenStream {
    match body {
        Expr::Block(block) if block.label.is_none() && block.attrs.is_empty() => {
            block.block.stmts.iter().map(ToTokens::to_token_stream).collect()
        }
        other => other.to_token_stream(),
    }
}
