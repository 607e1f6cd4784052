//! What a diagram writes beside a step's name.

use quote::ToTokens;
use syn::{Expr, Lit};

use super::literal::literal;
use crate::syntax::{Call, unwrapped};
use crate::table::steps::{Kind, StepSpec};
use crate::tree::TO_URL;

pub(super) fn of(spec: &StepSpec, call: &Call) -> String {
    let Some((first, parameter)) = call.arguments.first().zip(spec.parameters.first()) else {
        return String::new();
    };
    match (parameter.kind, literal(&first.value)) {
        (Kind::Source | Kind::Sink | Kind::Url, Some(Lit::Str(uri))) => {
            without_secrets(&uri.value())
        }
        (_, Some(Lit::Str(text))) => text.value(),
        (_, Some(other)) => other.to_token_stream().to_string(),
        (kind, None) => name_of(&first.value, kind).replace(" :: ", "::"),
    }
}

/// The URI without its options and its placeholders' defaults, which may hold secrets. This matches
/// what the endpoint's `uri()` returns.
fn without_secrets(uri: &str) -> String {
    let mut pieces = uri.split("{{");
    let mut shown = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (placeholder, rest) = piece.split_once("}}").unwrap_or((piece, ""));
        let name = placeholder.split(':').next().unwrap_or_default();
        shown.extend(["{{", name, "}}", rest]);
    }
    shown.split('?').next().unwrap_or_default().to_owned()
}

/// The label for a Rust expression: the name of a variable or function, and otherwise nothing,
/// since code can be long and an endpoint's code can hold a credential.
fn name_of(expr: &Expr, kind: Kind) -> String {
    match unwrapped(expr) {
        named @ (Expr::Path(_) | Expr::Verbatim(_)) => named.to_token_stream().to_string(),
        Expr::MethodCall(call) if call.method == "clone" => name_of(&call.receiver, kind),
        Expr::Call(call)
            if matches!(&*call.func, Expr::Path(name) if name.path.is_ident(TO_URL))
                && let Some(Lit::Str(url)) = call.args.first().and_then(literal) =>
        {
            without_secrets(&url.value())
        }
        Expr::Call(_) if matches!(kind, Kind::Source | Kind::Sink) => String::new(),
        Expr::Call(call) => match call.args.first().and_then(literal) {
            Some(Lit::Str(text)) => format!("{}({})", name_of(&call.func, kind), text.value()),
            _ => name_of(&call.func, kind),
        },
        _ => String::new(),
    }
}
