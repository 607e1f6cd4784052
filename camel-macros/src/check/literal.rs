//! Finding the literal in an argument.

use syn::{Expr, ExprLit, Lit, LitStr, UnOp};

use crate::diagnostics::{Diagnostics, refuse};
use crate::syntax::unwrapped;

pub(super) fn literal(given: &Expr) -> Option<&Lit> {
    if let Expr::Lit(ExprLit { lit, .. }) = unwrapped(given) { Some(lit) } else { None }
}

/// The literal of `-literal`.
pub(super) fn negated_literal(given: &Expr) -> Option<&Lit> {
    match unwrapped(given) {
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => literal(&unary.expr),
        _ => None,
    }
}

/// `what` has its article.
pub(super) fn string<'a>(
    given: &'a Expr,
    what: &str,
    diagnostics: &mut Diagnostics,
) -> Option<&'a LitStr> {
    match literal(given) {
        Some(Lit::Str(text)) => Some(text),
        _ => refuse(
            given,
            format!("{what} must be a string literal, because it is checked at compile time"),
            diagnostics,
        ),
    }
}
