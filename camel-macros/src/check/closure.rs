//! Closure literals. They are found by their syntax, because only one that is passed straight to
//! a function with a closure bound gets its types without annotations.

use quote::ToTokens;
use syn::{Expr, ExprClosure, ReturnType, Stmt};

use crate::closure_syntax::{annotate_in_body, head, literal, mentions, tail};
use crate::diagnostics::{Diagnostics, refuse};
use crate::tree::Closure;

pub(super) fn is_closure(expression: &Expr) -> bool {
    literal(&mut expression.clone()).is_some()
}

/// Rewrites `|exchange| async move { .. }` as an async closure. The first is the common habit, but
/// only the future of an async closure can borrow the argument.
fn make_async(closure: &mut ExprClosure) {
    let body = tail(&mut closure.body);
    if let (None, Expr::Async(future)) = (closure.asyncness, &*body) {
        closure.asyncness = Some(future.async_token);
        closure.capture = closure.capture.or(future.capture);
        // With the user's own braces, the compiler could call them needless.
        let statements = &future.block.stmts;
        *body = syn::parse_quote!({ #(#statements)* });
    }
}

/// Checks a closure that is the argument of `process`.
pub(super) fn handler(
    mut expression: Expr,
    has_state: bool,
    diagnostics: &mut Diagnostics,
) -> Option<Closure> {
    let closure = literal(&mut expression)?;
    let problem = match (closure.inputs.len(), has_state) {
        (1, false) | (2, true) => {
            make_async(closure);
            annotate_in_body(closure, 1);
            let is_async = closure.asyncness.is_some();
            return Some(Closure { expression, is_async });
        }
        (2, false) => "a closure gets a second argument only with `state = value`",
        (_, false) => "this closure takes the exchange: `|exchange| ..`",
        (_, true) => "with `state`, the closure takes two arguments: `|exchange, state| ..`",
    };
    refuse(head(closure), problem, diagnostics)
}

/// Checks the function or closure that is the argument of `map_body`.
pub(super) fn mapper(mut expression: Expr, diagnostics: &mut Diagnostics) -> Option<Expr> {
    const EXPECTED: &str =
        "expected a function or closure over the body, with its type: `|order: Order| ..`";
    let Some(closure) = literal(&mut expression) else {
        return if matches!(expression, Expr::Lit(_)) {
            refuse(expression, EXPECTED, diagnostics)
        } else {
            Some(expression)
        };
    };
    if !matches!(closure.inputs.iter().collect::<Vec<_>>()[..], [syn::Pat::Type(_)]) {
        return refuse(head(closure), EXPECTED, diagnostics);
    }
    make_async(closure);
    Some(with_box_error(Closure { expression, is_async: false }).expression)
}

/// Checks the function of `map`, or the `combine` of a typed `enrich`. A closure must have
/// `parameters`, as `example` shows.
pub(crate) fn transform(
    mut expression: Expr,
    parameters: usize,
    example: &str,
    diagnostics: &mut Diagnostics,
) -> Option<Expr> {
    let Some(closure) = literal(&mut expression) else {
        return if matches!(expression, Expr::Lit(_)) {
            refuse(expression, format!("expected a function or closure: `{example}`"), diagnostics)
        } else {
            Some(expression)
        };
    };
    if closure.inputs.len() != parameters {
        return refuse(
            head(closure),
            format!("expected a closure such as `{example}`"),
            diagnostics,
        );
    }
    make_async(closure);
    Some(with_box_error(Closure { expression, is_async: false }).expression)
}

/// Checks a closure that is used as an expression or a predicate. Only in a typed stretch may it have
/// two parameters, which `typing` checks.
pub(super) fn reader(mut expression: Expr, diagnostics: &mut Diagnostics) -> Option<Closure> {
    let closure = literal(&mut expression)?;
    if closure.asyncness.is_some() || matches!(tail(&mut closure.body), Expr::Async(_)) {
        return refuse(
            head(closure),
            "an expression or predicate cannot be async; do that work in `.process(..)`",
            diagnostics,
        );
    }
    if !matches!(closure.inputs.len(), 1 | 2) {
        return refuse(
            head(closure),
            "this closure takes the exchange, `|exchange| ..`, or in a typed stretch the body, `|order| ..`",
            diagnostics,
        );
    }
    Some(Closure { expression, is_async: false })
}

/// Names the error type of a closure that returns `Ok(..)` and has no `Err` that names it, so that
/// `?` works as it does in `process`.
pub(super) fn with_box_error(mut closure: Closure) -> Closure {
    if let Some(literal) = literal(&mut closure.expression)
        && matches!(literal.output, ReturnType::Default)
        && ends_in_ok(&mut literal.body)
        && (mentions(literal.body.to_token_stream(), "into")
            || !mentions(literal.body.to_token_stream(), "Err"))
    {
        let body = &literal.body;
        literal.output = syn::parse_quote!(
            -> ::core::result::Result<_, ::std::boxed::Box<dyn ::std::error::Error + ::core::marker::Send + ::core::marker::Sync>>
        );
        if !matches!(&**body, Expr::Block(block) if block.label.is_none()) {
            *literal.body = syn::parse_quote!({ #body });
        }
    }
    closure
}

/// Whether any branch of `expression` ends in `Ok(..)`.
fn ends_in_ok(expression: &mut Expr) -> bool {
    match tail(expression) {
        Expr::Call(last) => {
            matches!(&*last.func, Expr::Path(function) if function.path.is_ident("Ok"))
        }
        Expr::Match(choice) => choice.arms.iter_mut().any(|arm| ends_in_ok(&mut arm.body)),
        Expr::If(choice) => {
            let first = match choice.then_branch.stmts.last_mut() {
                Some(Stmt::Expr(last, None)) => ends_in_ok(last),
                _ => false,
            };
            first || choice.else_branch.as_mut().is_some_and(|(_, other)| ends_in_ok(other))
        }
        _ => false,
    }
}

/// Keeps a closure from a step that has an error, so that the compiler still checks its body. The
/// runtime's helpers for this can only infer the type of a single parameter.
pub(super) fn recover(expression: &Expr) -> Option<Closure> {
    let mut expression = expression.clone();
    let closure = literal(&mut expression).filter(|closure| closure.inputs.len() == 1)?;
    // An annotated parameter needs no inference, and its type might differ from the one that the
    // helper assumes.
    if matches!(closure.inputs.first(), Some(syn::Pat::Type(_))) {
        return None;
    }
    make_async(closure);
    let is_async = closure.asyncness.is_some();
    Some(Closure { expression, is_async })
}
