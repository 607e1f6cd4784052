//! The state of the pass, and what every step has in common.

use proc_macro2::Span;
use quote::ToTokens;

use super::claims::Stored;
use super::{Check, Relation, Role, Signature, Witness, needs};
use crate::closure_syntax::mentions;
use crate::diagnostics::Diagnostics;
use crate::tree::{Step, Value};

/// The types with which the paths to one place arrive there.
#[derive(Clone, PartialEq)]
pub(super) struct Paths {
    /// Never empty, and with no repeats. Where no path arrives, they are those from before the last
    /// path ended, so that the steps there still compile.
    witnesses: Vec<Witness>,
    is_reachable: bool,
    /// Whether a reader of the route could take the body to have a type, because it has had one.
    pub(super) has_been_typed: bool,
}

impl Paths {
    pub(super) fn of(witness: Witness) -> Self {
        Self {
            witnesses: vec![witness],
            is_reachable: true,
            has_been_typed: witness.is_surely_typed,
        }
    }

    pub(super) fn none() -> Self {
        Self { is_reachable: false, ..Self::of(Witness::UNTYPED) }
    }

    pub(super) fn end(&mut self) {
        self.is_reachable = false;
    }

    /// Every path goes on with this type.
    pub(super) fn set(&mut self, witness: Witness) {
        self.witnesses = vec![witness];
        self.has_been_typed |= witness.is_surely_typed;
    }

    pub(super) fn add(&mut self, other: &Self) {
        if !self.is_reachable && other.is_reachable {
            self.clone_from(other);
        }
        self.has_been_typed |= other.is_reachable && other.has_been_typed;
        for witness in other.reachable() {
            if !self.witnesses.contains(witness) {
                self.witnesses.push(*witness);
            }
        }
    }

    pub(super) fn reachable(&self) -> &[Witness] {
        if self.is_reachable { &self.witnesses } else { &[] }
    }

    pub(super) fn is_untyped(&self) -> bool {
        self.witnesses == [Witness::UNTYPED]
    }
}

/// An `on_exception` after which the route goes on with the next step.
pub(super) struct Continuing {
    /// `None` if it leaves the body as the failed step left it.
    leaves: Option<Paths>,
    selects_own_errors: bool,
}

pub(super) struct Walk<'d> {
    pub(super) diagnostics: &'d mut Diagnostics,
    pub(super) witnesses: usize,
    pub(super) paths: Paths,
    /// The bodies with which the steps of the innermost `do_try` can fail.
    pub(super) at_failure: Paths,
    /// The bodies with which `stop()` can end the exchange.
    pub(super) at_stop: Paths,
    /// The handlers that apply to the present step.
    pub(super) continuing: Vec<Continuing>,
    pub(super) stored: Vec<Stored>,
    /// Every witness that a step has relied on, in order.
    pub(super) relied_on: Vec<Witness>,
    /// What a function of the user's has made, and no sink has been checked against yet.
    pub(super) unsent: Vec<Witness>,
    /// Whether a path must not be read from JSON once a typed stretch has ended.
    pub(super) refuses_unchecked_paths: bool,
    pub(super) has_typed_step: bool,
    /// Whether a step that decides a type has had an error.
    pub(super) has_gap: bool,
}

impl<'d> Walk<'d> {
    pub(super) fn new(diagnostics: &'d mut Diagnostics) -> Self {
        Self {
            diagnostics,
            witnesses: 0,
            paths: Paths::of(Witness::UNTYPED),
            at_failure: Paths::none(),
            at_stop: Paths::none(),
            continuing: Vec::new(),
            stored: Vec::new(),
            relied_on: Vec::new(),
            unsent: Vec::new(),
            refuses_unchecked_paths: false,
            has_typed_step: false,
            has_gap: false,
        }
    }

    pub(super) fn new_witness(&mut self, is_surely_typed: bool) -> Witness {
        self.witnesses += 1;
        self.has_typed_step |= is_surely_typed;
        Witness { number: self.witnesses, is_surely_typed }
    }

    /// For a Rust value that may have types.
    pub(super) fn new_signature(&mut self) -> Signature {
        Signature { takes: self.new_witness(false), gives: self.new_witness(false) }
    }

    pub(super) fn refuse(&mut self, tokens: impl ToTokens, message: &str) {
        // After a gap the body's type is not known, so this may be no mistake.
        if !self.has_gap {
            self.diagnostics.error_on(tokens, message);
        }
        self.has_gap = true;
    }

    /// The body's type, for a step that needs it. The paths to the step must agree.
    pub(super) fn agreed(&mut self, span: Span, checks: &mut Vec<Check>) -> Witness {
        let witnesses = self.paths.witnesses.clone();
        self.relied_on.extend(&witnesses);
        let agreed = witnesses.into_iter().reduce(|first, second| {
            let both = self.new_witness(first.is_surely_typed || second.is_surely_typed);
            checks.push((Relation::Agree(first, second, both), span));
            both
        });
        let agreed = agreed.unwrap_or(Witness::UNTYPED);
        self.paths.set(agreed);
        agreed
    }

    /// The type of `paths`, for a step that can do without one. It is untyped unless they agree.
    pub(super) fn common(&mut self, paths: &Paths, span: Span, checks: &mut Vec<Check>) -> Witness {
        if paths.witnesses.contains(&Witness::UNTYPED) {
            return Witness::UNTYPED;
        }
        self.relied_on.extend(&paths.witnesses);
        let common = paths.witnesses.iter().copied().reduce(|first, second| {
            let both = self.new_witness(false);
            checks.push((Relation::Common(first, second, both), span));
            both
        });
        common.unwrap_or(Witness::UNTYPED)
    }

    /// The same type as `witness`, if it has the trait `check`.
    pub(super) fn checked(
        &mut self,
        check: &'static str,
        witness: Witness,
        span: Span,
        checks: &mut Vec<Check>,
    ) -> Witness {
        let passed = self.new_witness(witness.is_surely_typed || check == "HasType");
        checks.push((Relation::HandsOn(check, witness, passed), span));
        passed
    }

    /// The type that the runtime's `function` makes from that of `witness`.
    pub(super) fn derived(
        &mut self,
        function: &'static str,
        witness: Witness,
        span: Span,
        checks: &mut Vec<Check>,
    ) -> Witness {
        let derived = self.new_witness(witness.is_surely_typed);
        checks.push((Relation::Derives(function, witness, derived), span));
        derived
    }

    pub(super) fn source(&mut self, source: &mut Step) -> Option<Signature> {
        if !needs::may_have_types(source) {
            return None;
        }
        let Signature { takes, gives } = self.new_signature();
        source.typing.role = Role::Endpoint(Signature { takes, gives });
        let span = source.argument_span();
        let takes = self.checked("CanBeReadBack", takes, span, &mut source.typing.after);
        self.paths.set(takes);
        Some(Signature { takes, gives })
    }

    /// A route's options see the body untyped: a key is read before the first step, and a handler can
    /// follow any.
    pub(super) fn route_option(&mut self, option: &mut Step) {
        let route = std::mem::replace(&mut self.paths, Paths::of(Witness::UNTYPED));
        let earlier = std::mem::take(&mut self.continuing);
        self.read_arguments(option);
        let replaces = option.block.iter().any(needs::may_replace_body);
        self.block(&mut option.block);
        self.continuing = earlier;
        let may_continue = option.option("continued").is_some()
            && option.flag_set_to("continued", false).is_none()
            && self.paths.is_reachable;
        if may_continue {
            let leaves = replaces.then(|| self.paths.clone());
            self.continuing
                .push(Continuing { leaves, selects_own_errors: selects_own_errors(option) });
        }
        self.paths = route;
    }

    pub(super) fn block(&mut self, steps: &mut [Step]) {
        for step in steps {
            self.step(step);
        }
    }

    pub(super) fn step(&mut self, step: &mut Step) {
        let before = self.paths.clone();
        let can_fail = !matches!(
            step.spec.name,
            "log" | "remove_header" | "remove_headers" | "remove_property" | "delay" | "stop"
        ) || step.option("max").is_some();
        if can_fail {
            self.at_failure.add(&before);
        }
        self.read_arguments(step);
        let arriving = self.paths.clone();
        let runs_own_block = self.block_step(step);
        if !runs_own_block {
            self.simple_step(step);
        }
        let is_joined = matches!(step.spec.name, "split" | "multicast");
        if can_fail && (!runs_own_block || is_joined) {
            self.continue_after(step, &arriving);
        }
    }

    /// Adds the paths on which `step` fails and a handler goes on.
    fn continue_after(&mut self, step: &Step, arriving: &Paths) {
        if self.paths.is_untyped() {
            return;
        }
        // A step that runs no code of the user's fails only with the library's own errors.
        let has_only_own_errors = matches!(step.spec.name, "body_as" | "claim_check");
        for handler in &self.continuing {
            if handler.selects_own_errors || !has_only_own_errors {
                self.paths.add(handler.leaves.as_ref().unwrap_or(arriving));
            }
        }
    }
}

/// Whether the handler can be for an error that the library raises itself, as when a body does not fit.
fn selects_own_errors(handler: &Step) -> bool {
    let [Value::Rust(error)] = handler.arguments.as_slice() else { return false };
    let is_for_other_variants = matches!(
        handler.option("matches"),
        Some((_, Value::Rust(pattern))) if pattern.to_token_stream().to_string().starts_with("CamelError")
            && !mentions(pattern.to_token_stream(), "InvalidMessage")
    );
    mentions(error.to_token_stream(), "CamelError") && !is_for_other_variants
}
