//! Finding the literal in an argument.

use syn::{Expr, ExprLit, Lit, LitStr, UnOp};

use crate::diagnostics::{Diagnostics, refuse};
use crate::syntax::unwrapped;

pub(super) fn literal(expr: &Expr) -> Option<&Lit> {
    if let Expr::Lit(ExprLit { lit, .. }) = unwrapped(expr) { Some(lit) } else { None }
}

/// The literal of `-literal`.
pub(super) fn negated_literal(expr: &Expr) -> Option<&Lit> {
    match unwrapped(expr) {
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => literal(&unary.expr),
        _ => None,
    }
}

/// Requires a string literal. `what` names the argument in the error, with its article: "a filter".
pub(super) fn string<'a>(
    expr: &'a Expr,
    what: &str,
    diagnostics: &mut Diagnostics,
) -> Option<&'a LitStr> {
    match literal(expr) {
        Some(Lit::Str(text)) => Some(text),
        _ => refuse(
            expr,
            format!("{what} must be a string literal, because it is checked at compile time"),
            diagnostics,
        ),
    }
}
