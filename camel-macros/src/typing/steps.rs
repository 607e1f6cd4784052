//! What each step with no block does to the body's type.

use proc_macro2::{Ident, Span};
use quote::ToTokens;

use super::walk::{Paths, Walk};
use super::{Check, Relation, Role, Signature, Witness, needs};
use crate::check::closure;
use crate::tree::{Step, Value};

impl Walk<'_> {
    pub(super) fn simple_step(&mut self, step: &mut Step) {
        match step.spec.name {
            "body_as" => self.body_as(step),
            "map" => self.map(step),
            "claim_check" => self.claim_check(step),
            "enrich" => self.enrich(step),
            "sql" => self.sql(step),
            "poll_enrich" if step.option("reply").or(step.option("combine")).is_some() => {
                self.enrich(step);
            }
            "to" | "step" if needs::may_have_types(step) => self.call(step),
            "to" if needs::is_rust_value(step) && !self.paths.is_untyped() => self.call(step),
            "to" if needs::sink_keeps_body(step) => {
                self.check_sending(step);
                if !self.paths.is_untyped() {
                    step.typing.role = Role::Lend;
                }
            }
            "wire_tap" => {
                self.check_sending(step);
                if let Some(signature) = self.signature_of_endpoint(step) {
                    step.typing.role = Role::Endpoint(signature);
                }
            }
            "stop" => {
                self.at_stop.add(&self.paths);
                self.paths.end();
            }
            "fail" => self.paths.end(),
            _ if needs::may_replace_body(step) => self.end_stretch(step),
            _ => {}
        }
    }

    fn end_stretch(&mut self, step: &mut Step) {
        if matches!(step.spec.name, "to" | "request" | "recipient_list") {
            self.check_sending(step);
        }
        self.paths.set(Witness::UNTYPED);
        let is_http = matches!(step.arguments.first(), Some(Value::Endpoint(crate::tree::Endpoint::Uri { spec, .. })) if spec.scheme != "direct");
        // Code that has the exchange can replace the body and then fail.
        if matches!(step.spec.name, "process" | "step" | "to" | "map_body") && !is_http {
            self.at_failure.add(&self.paths);
        }
        // After a step that is there to make another body, nobody takes that for the typed one.
        self.paths.has_been_typed &=
            matches!(step.spec.name, "process" | "step" | "to") && !is_http;
    }

    fn check_sending(&mut self, step: &mut Step) {
        let argument = step.argument_span();
        let paths = self.paths.reachable();
        for made in self.unsent.extract_if(.., |made| paths.contains(made)) {
            let check = Relation::HoldsIfSuspect("IsWorthSending", made);
            step.typing.before.push((check, argument));
        }
    }

    /// The type that the user has written as `value`.
    pub(super) fn named(&mut self, value: Option<&Value>, span: Span) -> (Witness, Option<Check>) {
        let witness = self.new_witness(true);
        let Some(Value::Rust(written)) = value else {
            self.has_gap = true;
            return (witness, None);
        };
        (witness, Some((Relation::Named(written.to_token_stream(), witness), span)))
    }

    fn body_as(&mut self, step: &mut Step) {
        let argument = step.argument_span();
        let (decoded, check) = self.named(step.arguments.first(), argument);
        let columns = match step.option("format") {
            Some((_, Value::Format(format))) => columns_of(format, decoded),
            _ => Vec::new(),
        };
        step.typing.before.extend(check.into_iter().chain(columns));
        step.typing.role = Role::Decode(decoded);
        self.paths.set(decoded);
    }

    fn sql(&mut self, step: &mut Step) {
        self.has_gap |= step.statement().is_none() && self.has_typed_step;
        if let Some((_, written)) = step.option("into") {
            let (rows, check) = self.named(Some(written), step.option_span("into"));
            step.typing.before.extend(check);
            step.typing.role = Role::Rows(rows);
            self.paths.set(rows);
        } else if step.gives_rows() {
            self.end_stretch(step);
        }
    }

    /// The type of a body that the step's function takes by value.
    fn taken(&mut self, step: &mut Step) -> Witness {
        let argument = step.argument_span();
        let checks = &mut step.typing.before;
        let mut taken = self.agreed(argument, checks);
        if taken == Witness::UNTYPED {
            let name = step.spec.name;
            let problem = format!(
                "`{name}` needs a typed body here; put `.body_as(Type)` before it, and again after any step that \
                 may replace the body, such as `process`, `set_body` or a call of `direct:` or `http:`"
            );
            self.refuse(Ident::new(name, step.span), &problem);
        }
        if !taken.is_surely_typed {
            taken = self.checked("HasType", taken, argument, checks);
        }
        self.checked("CanBeCopied", taken, argument, checks)
    }

    /// The type of what the user's function, which is written at `span`, returns.
    fn made(&mut self, step: &mut Step, span: Span) -> Witness {
        let made = self.new_witness(true);
        step.typing.after.push((Relation::HoldsIfSuspect("IsAlwaysThere", made), span));
        self.unsent.push(made);
        self.paths.set(made);
        made
    }

    fn map(&mut self, step: &mut Step) {
        let argument = step.argument_span();
        self.has_gap |= matches!(step.arguments.as_slice(), [Value::Absent]);
        let takes = self.taken(step);
        let gives = self.made(step, argument);
        step.typing.role = Role::Map(Signature { takes, gives });
    }

    /// If the step's endpoint or fragment may have types, checks that it takes the body.
    fn signature_of_endpoint(&mut self, step: &mut Step) -> Option<Signature> {
        needs::may_have_types(step).then(|| self.checked_signature(step))
    }

    fn checked_signature(&mut self, step: &mut Step) -> Signature {
        let argument = step.argument_span();
        let signature = self.new_signature();
        let span = argument;
        for path in self.paths.reachable().iter().filter(|path| **path != Witness::UNTYPED) {
            step.typing
                .after
                .push((Relation::HoldsOfBoth("IsTaken", *path, signature.takes), span));
            self.relied_on.push(*path);
        }
        signature
    }

    fn call(&mut self, step: &mut Step) {
        let argument = step.argument_span();
        if step.spec.name == "to" {
            self.check_sending(step);
        }
        let arriving = self.common(&self.paths.clone(), argument, &mut step.typing.before);
        let signature = self.checked_signature(step);
        step.typing.role = Role::Call(arriving, signature);
        // A typed callee that fails gives the body back. One with no types may have replaced it.
        self.at_failure.add(&Paths::of(signature.takes));
        self.paths.set(signature.gives);
    }

    fn enrich(&mut self, step: &mut Step) {
        let argument = step.argument_span();
        let Some((option, written)) = step.option("reply") else {
            let typed = self.paths.reachable().iter().filter(|path| **path != Witness::UNTYPED);
            let checks = typed.map(|path| (Relation::Holds("MayBeReplaced", *path), argument));
            step.typing.before.extend(checks.take(1));
            return self.end_stretch(step);
        };
        let option = option.clone();
        let reply_span = step.option_span("reply");
        let (named, check) = self.named(Some(written), reply_span);
        step.typing.before.extend(check);
        let reply = self.checked("CanBeCopied", named, reply_span, &mut step.typing.before);
        let takes = self.taken(step);
        let endpoint =
            if step.spec.name == "poll_enrich" { None } else { self.signature_of_endpoint(step) };
        if let Some(Signature { gives, .. }) = endpoint {
            step.typing.after.push((Relation::HoldsOfBoth("IsReply", gives, reply), reply_span));
        }
        match step.options.iter_mut().find(|(name, _)| name == "combine") {
            Some((_, Value::Rust(function))) => {
                match closure::transform(function.clone(), 2, "|body, reply| ..", self.diagnostics) {
                    Some(checked) => *function = checked,
                    None => self.has_gap = true,
                }
            }
            _ => self.refuse(
                option,
                "with no `combine` the reply would take the body's place; add `combine = |body, reply| ..`",
            ),
        }
        let gives = self.made(step, step.option_span("combine"));
        step.typing.role = Role::Enrich { function: Signature { takes, gives }, reply, endpoint };
    }
}

/// Checks the `columns` and `numbers` of a CSV format against the type that it is read into.
pub(super) fn columns_of(format: &Step, record: Witness) -> Vec<Check> {
    let check = |option: &str| match format.option(option)? {
        (_, Value::Names(names)) => {
            Some((Relation::Columns(record, names.clone()), format.option_span(option)))
        }
        _ => None,
    };
    // The `numbers` are among the `columns`, if there are any.
    check("columns").or_else(|| check("numbers")).into_iter().collect()
}
