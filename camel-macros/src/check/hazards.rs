//! Hazards that show in a route's literals. `start()` finds the rest.

use proc_macro2::Span;
use quote::ToTokens;
use syn::{Expr, ExprLit, Lit};

use crate::diagnostics::Diagnostics;
use crate::tree::{Expression, Route, Step, Value};

const RACING_DUPLICATES: (&str, &str) = (
    "racing_duplicates",
    "with `eager = false`, twins that arrive together are both taken for new, and both run the block. Remove `eager = false`",
);
const EARLY_COMPLETION: (&str, &str) = (
    "early_completion",
    "with `completion_eager = true` the key stays done when a later step fails, so a retry is discarded as a \
     duplicate. Remove the option, or move those steps into the block",
);
const SHARED_CONSTANT_KEY: (&str, &str) = (
    "shared_constant_key",
    "this key is the same for every message, so exchanges in flight together would swap payloads. Use a key such \
     as \"${exchangeId}\", or `scope = Exchange`",
);

/// Warns of each hazard that the route does not allow, and returns their names.
pub(super) fn warn(route: &Route, diagnostics: &mut Diagnostics) -> Vec<&'static str> {
    let arguments_of = |name: &'static str| {
        route
            .options
            .iter()
            .filter(move |option| option.spec.name == name)
            .flat_map(|option| &option.arguments)
    };
    let mut search = Search {
        is_concurrent: arguments_of("threads").any(is_above_one),
        stored: Vec::new(),
        found: Vec::new(),
    };
    search.block(&route.fragment.steps, false);

    let mut reported = Vec::new();
    for (span, (name, risk)) in search.found {
        if !arguments_of("allow").any(|allowed| allowed.as_word() == Some(name)) {
            diagnostics.warning(
                span,
                name,
                &format!("{risk}, or accept the risk with `.allow({name})` after `from(..)`"),
            );
            reported.push(name);
        }
    }
    reported
}

fn is_above_one(count: &Value) -> bool {
    matches!(count, Value::Number(_, Expr::Lit(ExprLit { lit: Lit::Int(count), .. })) if count.base10_digits() != "1")
}

struct Search {
    is_concurrent: bool,
    stored: Vec<ConstantSlot>,
    found: Vec<(Span, (&'static str, &'static str))>,
}

/// A place in a repository that every exchange shares.
#[derive(PartialEq)]
struct ConstantSlot {
    repository: String,
    key: String,
    is_stack: bool,
}

impl Search {
    fn block(&mut self, steps: &[Step], followed: bool) {
        for (index, step) in steps.iter().enumerate() {
            self.step(step, followed || index + 1 < steps.len());
        }
    }

    fn step(&mut self, step: &Step, followed: bool) {
        match step.spec.name {
            "idempotent_consumer" => {
                self.found.extend(
                    step.flag_set_to("eager", false)
                        .filter(|_| self.is_concurrent)
                        .zip(Some(RACING_DUPLICATES)),
                );
                self.found.extend(
                    step.flag_set_to("completion_eager", true)
                        .filter(|_| followed)
                        .zip(Some(EARLY_COMPLETION)),
                );
            }
            "claim_check" => self.claim_check(step),
            _ => {}
        }
        if step.spec.name == "choice" {
            // One branch does not follow another.
            step.block.iter().for_each(|branch| self.step(branch, followed));
        } else {
            self.block(&step.block, followed);
        }
        step.clauses.iter().for_each(|clause| self.step(clause, followed));
    }

    fn claim_check(&mut self, step: &Step) {
        let [Value::Word(_, operation, _), Value::Expression(key)] = step.arguments.as_slice()
        else {
            return;
        };
        let key = match key {
            _ if step.word_option("scope") == Some("Exchange") => return,
            Expression::Template(template) if template.is_constant() => format!("{template:?}"),
            Expression::Literal(value) | Expression::Constant(value) => {
                value.to_token_stream().to_string()
            }
            _ => return,
        };
        let repository = match step.option("repository") {
            Some((_, Value::Repository(_, repository))) => repository.to_token_stream().to_string(),
            _ => "\"memory\"".to_owned(),
        };
        let slot = ConstantSlot { repository, key, is_stack: matches!(*operation, "Push" | "Pop") };
        if matches!(*operation, "Set" | "Push") {
            self.stored.push(slot);
        } else if self.stored.contains(&slot) {
            self.stored.retain(|stored| *stored != slot);
            self.found.push((step.span, SHARED_CONSTANT_KEY));
        }
    }
}
