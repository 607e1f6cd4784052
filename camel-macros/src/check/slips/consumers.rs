//! An idempotent consumer that repeats an earlier one or cannot tell parts apart, and a repository
//! that is left to its default.

use quote::ToTokens;

use super::reads::{self, Uri};
use super::walk::{self, Scope, Visit};
use crate::check::finding::Finding;
use crate::grammar::simple::{Function, Piece};
use crate::table::endpoints::Reach;
use crate::tree::{Expression, Name, Step, Value};

/// What a consumer records. Two with equal entries find each other's keys.
#[derive(PartialEq)]
struct Entry {
    repository: String,
    namespace: Option<String>,
    key: Vec<Piece>,
}

/// Finds the consumer, inside this one or after it, that meets the key which this one has just taken.
pub(super) fn repeated(visit: &Visit<'_>) -> Option<Finding> {
    let first = entry(visit.step)?;
    let read = reads::functions(visit.step);
    let mut later = walk::all_in(&visit.step.block);
    later.extend(walk::all_in(visit.rest()));
    let has_same_key =
        |step: &&Step| read.iter().all(|function| reads::keeps_value(step, function));
    let second = later
        .into_iter()
        .take_while(has_same_key)
        .find(|step| entry(step).as_ref() == Some(&first))?;
    Some(Finding {
        span: second.span,
        name: "unreachable_branch",
        message: "this block never runs: an earlier consumer has the same key, repository and namespace, so every message is a duplicate here. Give this one its own `namespace`".to_owned(),
    })
}

/// `None` unless the step is a consumer that takes its key on entry and only skips duplicates, and
/// all that it records can be seen.
fn entry(step: &Step) -> Option<Entry> {
    let is_plain = step.spec.name == "idempotent_consumer"
        && step.clauses.is_empty()
        && ["eager", "skip_duplicate", "transactional"].iter().all(|it| step.option(it).is_none());
    let key = step.arguments.first().filter(|_| is_plain)?;
    let key = match reads::expression(key)? {
        Expression::Template(template) => template.0.clone(),
        Expression::JsonTemplate(_) => return None,
        _ => vec![Piece::Function(reads::functions_of_value(key).pop()?)],
    };
    if key.iter().any(|piece| matches!(piece, Piece::Function(Function::Now(_)))) {
        return None;
    }
    let repository = match step.option("repository") {
        None => r#""memory""#.to_owned(),
        Some((_, Value::Repository(_, value))) => {
            let code = value.to_token_stream().to_string();
            // Any call but a `clone` may make a new repository.
            Some(code.replace(" . clone ()", "").replace(".clone()", ""))
                .filter(|it| !it.contains('('))?
        }
        Some(_) => return None,
    };
    let namespace = match step.option("namespace") {
        None => None,
        Some((_, Value::Name(Name::Literal(name)))) => Some(name.clone()),
        Some(_) => return None,
    };
    Some(Entry { repository, namespace, key })
}

/// Finds a consumer that is all that the parts of `split` come to, and has one key for them all. Beside
/// other work it may be meant to run once for the whole message.
pub(super) fn same_for_each_part(split: &Step) -> Option<Finding> {
    let (last, before) = split.block.split_last().filter(|_| reads::has_plain_parts(split))?;
    let skips = last.spec.name == "idempotent_consumer"
        && last.clauses.is_empty()
        && last.option("skip_duplicate").is_none();
    let key = reads::functions_of_value(last.arguments.first().filter(|_| skips)?);
    let before = walk::all_in(before);
    let is_same = !key.is_empty()
        && key.iter().all(|function| reads::is_inherited(function, &before))
        && !before.iter().any(|step| reads::is_one_way_send(step));
    is_same.then(|| Finding {
        span: last.argument_span(),
        name: "constant_key",
        message: "this key is the same for every part of the `split`, so each part after the first is skipped as a duplicate. Put something of the part in it, such as `${exchangeProperty.CamelSplitIndex}`, or put the consumer around the `split`".to_owned(),
    })
}

/// Messages from outside outlive the process, and the default repository does not. That may be
/// enough, so only a strict route is asked to say so.
pub(super) fn default_repository(visit: &Visit<'_>, scope: &Scope<'_>) -> Option<Finding> {
    let step = visit.step;
    let is_outside = scope.source.is_some_and(|source| source.spec.reach != Reach::Process);
    if !scope.is_strict || !is_outside || step.option("repository").is_some() {
        return None;
    }
    let may_store = |earlier: &Step| {
        matches!(operation(earlier), Some("Set" | "Push"))
            || earlier.spec.name == "step"
            || Uri::all_of(earlier).any(|uri| uri.spec.scheme == "direct")
    };
    let problem = match (step.spec.name, operation(step)) {
        ("idempotent_consumer", _) => {
            "the keys are in this process's memory, so a duplicate runs again after a restart or in another process"
        }
        (_, Some("Get" | "GetAndRemove" | "Pop"))
            if !scope.steps().take(visit.index).any(may_store) =>
        {
            "this looks in this process's memory, which has no payload from another process or from before a restart"
        }
        _ => return None,
    };
    Some(Finding {
        span: step.span,
        name: "default_repository",
        message: format!(
            "with no `repository`, {problem}. Name one (`repository = \"memory\"` if that is enough)"
        ),
    })
}

pub(super) fn local_lease(step: &Step) -> Option<Finding> {
    let (_, Value::Repository(_, repository)) = step.option("repository")? else { return None };
    let is_memory = repository.to_token_stream().to_string() == r#""memory""#;
    (step.spec.name == "exclusive" && is_memory).then(|| Finding {
        span: step.option_span("repository"),
        name: "local_lease",
        message: "no other process sees this repository, so each of them runs the route. Name one on Redis or PostgreSQL".to_owned(),
    })
}

/// The operation of a claim check that uses a repository.
fn operation(step: &Step) -> Option<&'static str> {
    let is_shared =
        step.spec.name == "claim_check" && step.word_option("scope") != Some("Exchange");
    step.arguments.first().filter(|_| is_shared)?.as_word()
}
