//! Hazards that show in a route's literals. `start()` finds the rest.

use proc_macro2::Span;
use quote::ToTokens;
use syn::{Expr, ExprLit, Lit};

use crate::diagnostics::Diagnostics;
use crate::table::endpoints::{Reach, SchemeSpec};
use crate::tree::{Combine, Endpoint, Expression, Route, Setting, Step, Value};

/// A hazard's name, and the text that gives its risk and remedy.
type Hazard = (&'static str, &'static str);

const RACING_DUPLICATES: Hazard = (
    "racing_duplicates",
    "with `eager = false`, concurrent duplicates are both taken for new, and both run the block. Remove `eager = false`",
);
const EARLY_COMPLETION: Hazard = (
    "early_completion",
    "with `completion_eager = true` the key stays done when a later step fails, so a retry is discarded as a \
     duplicate. Remove the option, or move those steps into the block",
);
const DISCARDED_REDELIVERY: Hazard = (
    "early_completion",
    "with `completion_eager = true` the key stays done when a later step fails. The message is handed back, and its \
     redelivery will be discarded as a duplicate. Remove the option, or move those steps into the block",
);
const EARLY_COMMIT: Hazard = (
    "early_completion",
    "the transaction commits at the end of the block, so when a later step fails, a retry is taken for a \
     duplicate. Move those steps into the block, and send with `outbox:`",
);
const EARLY_CHILD: Hazard = (
    "early_completion",
    "this key is done when its part or branch ends, before the route has used the result. If a later step fails, \
     the redelivery skips the block and goes on without that result. Give the `split` or `multicast` the option \
     `settle_with_parent = true`",
);
const SWALLOWED_OUTAGE: Hazard = (
    "swallowed_outage",
    "this also goes on after an outage, so every message is acknowledged with its work undone. Add \
     `matches = error if error.class() != ErrorClass::Outage`",
);
const REORDERED_BY_FAILURE: Hazard = (
    "reordered_retry",
    "a message that keeps failing is handed back, and later messages of its key overtake it. Add a `.dead_letter(..)`",
);
const REORDERED_BY_BATCH: Hazard = (
    "reordered_retry",
    "if a batch fails its inputs are handed back, and later messages of their `ordered_by` key overtake them. \
     Aggregate in a route of its own",
);
const POISON_MESSAGE: Hazard = (
    "poison_message",
    "a message that always fails comes back until the broker gives up, and may then be dropped. Add a `.dead_letter(..)`",
);
const ACK_ON_RECEIPT: Hazard = (
    "ack_on_receipt",
    "with `ack=auto` the broker forgets a message on receipt, so a failure or a crash loses it. Remove the option",
);
const DISCARDED_RETRY: Hazard = (
    "discarded_retry",
    "with this option the redelivery of a message that failed can be discarded as a duplicate. Remove it",
);
const VOLATILE_HANDOFF: Hazard = (
    "volatile_handoff",
    "the broker is acknowledged once the message is in this queue, which a crash empties. Use `direct:` or `threads`",
);
const VOLATILE_PAYLOAD: Hazard = (
    "volatile_payload",
    "a ticket leaves the process while its payload stays in memory, where no other process and no restart can reach \
     it. Give the claim check a durable `repository`",
);
const SHARED_CONSTANT_KEY: Hazard = (
    "shared_constant_key",
    "this key is the same for every message, so exchanges in flight together would swap payloads. Use a key such \
     as \"${exchangeId}\", or `scope = Exchange`",
);
const PAYLOAD_LOST_ON_CRASH: Hazard = (
    "payload_lost_on_crash",
    "a crash after this step leaves the redelivered ticket with no payload. Use `Get` with `remove_on_success = true`",
);

const MEMORY: &str = "\"memory\"";

/// Warns of each hazard that the route does not allow, and returns their names.
pub(super) fn warn(route: &Route, diagnostics: &mut Diagnostics) -> Vec<&'static str> {
    // After a mistake the tree has gaps, which could look like hazards.
    if diagnostics.error_count() > 0 {
        return Vec::new();
    }
    let arguments_of = |name: &'static str| {
        route
            .options
            .iter()
            .filter(move |option| option.spec.name == name)
            .flat_map(|option| &option.arguments)
    };
    let broker = uri_of(&route.source).filter(|(spec, ..)| spec.reach != Reach::Process);
    let ack =
        broker.and_then(|(_, _, options)| match options.iter().find(|(name, _)| *name == "ack") {
            None => Some("Manual"),
            Some((_, Setting::Word(_, mode))) => Some(*mode),
            Some(_) => None,
        });
    let mut search = HazardFinder {
        is_concurrent: broker.is_some() || arguments_of("threads").any(is_above_one),
        redelivers: ack == Some("Manual"),
        ..HazardFinder::default()
    };
    let source = broker
        .filter(|(spec, ..)| matches!(spec.reach, Reach::Broker | Reach::Queue))
        .map(|(_, span, _)| span);
    let may_have_dead_letter =
        arguments_of("dead_letter").chain(arguments_of("error_handler")).next().is_some();
    search.raise(source, search.redelivers && !may_have_dead_letter, POISON_MESSAGE);
    search.raise(source, ack == Some("Auto"), ACK_ON_RECEIPT);
    route
        .options
        .iter()
        .filter(|option| option.spec.name == "dead_letter")
        .for_each(|option| search.send(option));
    for option in &route.options {
        if let Some((ordered_by, _)) = option.option("ordered_by").filter(|_| source.is_some()) {
            search.keeps_order = search.redelivers;
            let applies = search.keeps_order && !may_have_dead_letter;
            search.raise(Some(ordered_by.span()), applies, REORDERED_BY_FAILURE);
        }
        let swallows = search.redelivers && selects_every_error(option);
        search.raise(option.flag_set_to("continued", true), swallows, SWALLOWED_OUTAGE);
    }
    search.block(&route.fragment.steps, false);

    for slip in super::slips::find(Some(&route.source), &route.options, &route.fragment.steps) {
        if !arguments_of("allow").any(|allowed| allowed.as_word() == Some(slip.name)) {
            let (message, name) = (slip.message, slip.name);
            let text = format!("{message}, or accept it with `.allow({name})` after `from(..)`");
            diagnostics.warning(slip.span, name, &text);
        }
    }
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

fn selects_every_error(clause: &Step) -> bool {
    let [Value::Rust(error)] = clause.arguments.as_slice() else { return false };
    let name = error.to_token_stream().into_iter().last();
    clause.option("matches").is_none() && name.is_some_and(|name| name.to_string() == "CamelError")
}

fn is_above_one(count: &Value) -> bool {
    matches!(count, Value::Number(_, Expr::Lit(ExprLit { lit: Lit::Int(count), .. })) if count.base10_digits() != "1")
}

type UriOptions = [(&'static str, Setting)];

fn uri_of(step: &Step) -> Option<(&'static SchemeSpec, Span, &UriOptions)> {
    let [Value::Endpoint(Endpoint::Uri { spec, span, options, .. })] = step.arguments.as_slice()
    else {
        return None;
    };
    Some((spec, *span, options))
}

#[derive(Default)]
#[allow(clippy::struct_excessive_bools)]
struct HazardFinder {
    is_concurrent: bool,
    redelivers: bool,
    constants: Vec<ConstantSlot>,
    /// Whether an earlier step has stored a payload, or is one that the macro cannot see into.
    may_have_stored: bool,
    holds_memory_ticket: bool,
    is_in_transaction: bool,
    keeps_order: bool,
    /// Whether the step is in a part or branch whose keys are confirmed before its result is used.
    is_result_at_risk: bool,
    found: Vec<(Span, Hazard)>,
}

/// A repository entry with a constant key, which every exchange therefore shares.
#[derive(PartialEq)]
struct ConstantSlot {
    repository: String,
    key: String,
    is_stack: bool,
}

impl HazardFinder {
    fn raise(&mut self, place: Option<Span>, applies: bool, hazard: Hazard) {
        self.found.extend(place.filter(|_| applies).zip(Some(hazard)));
    }

    /// Looks for hazards in `steps`. `followed` says whether any step runs after the block.
    fn block(&mut self, steps: &[Step], followed: bool) {
        for (index, step) in steps.iter().enumerate() {
            self.step(step, followed || index + 1 < steps.len());
        }
    }

    fn step(&mut self, step: &Step, followed: bool) {
        match step.spec.name {
            "idempotent_consumer" => self.consumer(step, followed),
            "claim_check" => self.claim_check(step),
            "to" | "wire_tap" | "enrich" => self.send(step),
            "aggregate" => self.raise(Some(step.span), self.keeps_order, REORDERED_BY_BATCH),
            "step" | "recipient_list" => self.note_opaque_step(),
            _ => {}
        }
        let outer = self.is_in_transaction;
        self.is_in_transaction |= step.flag_set_to("transactional", true).is_some();
        if step.spec.name == "choice" {
            // Only one branch of a `choice` runs, so a later branch does not count as a following
            // step.
            step.block.iter().for_each(|branch| self.step(branch, followed));
        } else if matches!(step.spec.name, "split" | "multicast" | "aggregate") {
            self.children(step, followed);
        } else {
            self.block(&step.block, followed);
        }
        self.is_in_transaction = outer;
        step.clauses.iter().for_each(|clause| self.step(clause, followed));
    }

    /// Looks into a block that runs on exchanges of its own: parts, copies or batches.
    fn children(&mut self, step: &Step, followed: bool) {
        let outer = self.is_result_at_risk;
        let may_wait_for_parent = step.option("settle_with_parent").is_some()
            && step.flag_set_to("settle_with_parent", false).is_none();
        let collects = step
            .option("collect")
            .is_some_and(|(_, how)| !matches!(how, Value::Combine(Combine::Nothing)));
        for (index, inner) in step.block.iter().enumerate() {
            let is_last = index + 1 == step.block.len();
            let is_used = collects || (step.spec.name == "multicast" && is_last);
            self.is_result_at_risk = is_used && if may_wait_for_parent { outer } else { followed };
            self.step(inner, followed || !is_last);
        }
        self.is_result_at_risk = outer;
    }

    /// Records a step that the macro cannot see into. It may store or restore a payload, so later
    /// steps get no warning that depends on which it did.
    fn note_opaque_step(&mut self) {
        self.may_have_stored = true;
        self.holds_memory_ticket = false;
    }

    fn consumer(&mut self, step: &Step, followed: bool) {
        self.raise(step.flag_set_to("eager", false), self.is_concurrent, RACING_DUPLICATES);
        self.raise(Some(step.span), self.is_result_at_risk, EARLY_CHILD);
        let early = if self.redelivers { DISCARDED_REDELIVERY } else { EARLY_COMPLETION };
        self.raise(step.flag_set_to("completion_eager", true), followed, early);
        self.raise(
            step.flag_set_to("transactional", true),
            followed && !self.is_in_transaction,
            EARLY_COMMIT,
        );
        let skips = step.option("in_flight").filter(|(_, choice)| choice.as_word() == Some("Skip"));
        let discards =
            step.flag_set_to("remove_on_failure", false).or(skips.map(|(option, _)| option.span()));
        self.raise(discards, self.redelivers, DISCARDED_RETRY);
    }

    fn send(&mut self, step: &Step) {
        match uri_of(step) {
            Some((spec, span, _)) if spec.scheme != "direct" => {
                self.raise(Some(span), spec.scheme == "seda" && self.redelivers, VOLATILE_HANDOFF);
                self.raise(
                    Some(span),
                    spec.reach != Reach::Process && self.holds_memory_ticket,
                    VOLATILE_PAYLOAD,
                );
            }
            _ if step.spec.name != "dead_letter" => self.note_opaque_step(),
            _ => {}
        }
    }

    fn claim_check(&mut self, step: &Step) {
        let [Value::Word(_, operation, _), Value::Expression(key)] = step.arguments.as_slice()
        else {
            return;
        };
        if step.word_option("scope") == Some("Exchange") {
            return;
        }
        let repository = match step.option("repository") {
            Some((_, Value::Repository(_, repository))) => repository.to_token_stream().to_string(),
            _ => MEMORY.to_owned(),
        };
        let stores = matches!(*operation, "Set" | "Push");
        let takes = matches!(*operation, "GetAndRemove" | "Pop");
        self.raise(
            Some(step.span),
            takes && self.redelivers && !self.may_have_stored,
            PAYLOAD_LOST_ON_CRASH,
        );
        self.may_have_stored |= stores;
        if repository == MEMORY {
            self.holds_memory_ticket = stores;
        }

        let key = match key {
            Expression::Template(template) if template.is_constant() => format!("{template:?}"),
            Expression::Literal(value) | Expression::Constant(value) => {
                value.to_token_stream().to_string()
            }
            _ => return,
        };
        let slot = ConstantSlot { repository, key, is_stack: matches!(*operation, "Push" | "Pop") };
        if stores {
            self.constants.push(slot);
        } else if self.constants.contains(&slot) {
            self.constants.retain(|stored| *stored != slot);
            self.found.push((step.span, SHARED_CONSTANT_KEY));
        }
    }
}
