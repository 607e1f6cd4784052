//! Calls to a checked tree, with one entry point for each macro.
//!
//! A module uses only modules on later lines of this list:
//!
//! - `structure` decides where each call may stand, and `warnings` reports on a tree with no errors.
//! - `resolve` looks up a call's name, `value` checks one argument, and `rules` a whole step.
//! - `url` checks `to_url(..)`.
//! - `forms` checks the arguments that are written as calls, such as `lines()`.
//! - `arguments` matches arguments to parameters. `expression` and `endpoint` check one kind each.
//! - `fixed` refuses an expression where a value is fixed at the start, with the help of `unresolved`.
//! - `closure`, `plain`, `declarations`, `endpoint_path` and `endpoint_rules` check smaller parts, and
//!   `label` names a step for diagrams.
//! - `literal` finds the literal in an argument.

mod arguments;
pub(crate) mod closure;
mod csv;
mod declarations;
mod endpoint;
mod endpoint_path;
mod endpoint_rules;
mod expression;
mod finding;
mod fixed;
mod forms;
mod label;
mod literal;
mod plain;
mod resolve;
mod rules;
mod slips;
mod structure;
mod unresolved;
mod url;
mod value;
mod warnings;

pub(crate) use endpoint::template;
use proc_macro2::TokenStream;
use structure::Checker;
use syn::Expr;

use crate::diagnostics::{Diagnostics, refuse};
use crate::flow::describe::Parts;
use crate::syntax::Call;
use crate::table::endpoints::Side;
use crate::tree::{Endpoint, Fragment, Route};
use crate::typing;

/// Checks the input of `route!`.
pub(crate) fn route(calls: Vec<Call>, diagnostics: &mut Diagnostics) -> Route {
    let mut checker = Checker::new(diagnostics);
    let mut calls = structure::resolve_all(calls);
    let source = checker.source(&mut calls);
    let options = checker.route_options(&mut calls);
    let steps = checker.steps(calls, 0);
    let mut route = Route { source, options, fragment: checker.finish(steps) };
    rules::window(&route.options, diagnostics);
    typing::route(&mut route, diagnostics);
    route.fragment.warnings.reported =
        warnings::report(Parts::of_route(&route), "after `from(..)`", diagnostics);
    route
}

/// Checks the input of `steps!`.
pub(crate) fn fragment(calls: Vec<Call>, diagnostics: &mut Diagnostics) -> Fragment {
    let mut checker = Checker::new(diagnostics);
    let mut calls = structure::resolve_all(calls);
    checker.leading_allows(&mut calls);
    let steps = checker.steps(calls, 0);
    let mut fragment = checker.finish(steps);
    typing::fragment(&mut fragment, diagnostics);
    fragment.warnings.reported =
        warnings::report(Parts::of_fragment(&fragment), "first in the `steps!`", diagnostics);
    fragment
}

/// Checks the input of `error_handler!`. The policy's parts become the steps of the fragment.
pub(crate) fn policy(calls: Vec<Call>, diagnostics: &mut Diagnostics) -> Fragment {
    let mut checker = Checker::new(diagnostics);
    let parts = checker.policy_parts(calls);
    let mut policy = checker.finish(parts);
    typing::policy(&mut policy, diagnostics);
    policy.warnings.reported =
        warnings::report(Parts::of_policy(&policy), "in the `error_handler!`", diagnostics);
    policy
}

/// Checks the input of `endpoint!`.
pub(crate) fn endpoint(tokens: TokenStream, diagnostics: &mut Diagnostics) -> Option<Endpoint> {
    let parser = syn::punctuated::Punctuated::<Expr, syn::Token![,]>::parse_terminated;
    let arguments = syn::parse::Parser::parse2(parser, tokens.clone())
        .ok()
        .filter(|arguments| arguments.len() == 1);
    let Some(expr) = arguments.and_then(|arguments| arguments.into_iter().next()) else {
        return refuse(tokens, "expected one URI, as in `endpoint!(\"seda:orders\")`", diagnostics);
    };
    literal::string(&expr, "a URI", diagnostics)?;
    endpoint::check(expr, Side::Either, diagnostics)
}
