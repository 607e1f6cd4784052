//! How the body's type goes into and comes out of each step that has a block.

use super::steps::columns_of;
use super::walk::{Paths, Walk};
use super::{Children, Relation, Role, Witness};
use crate::table::steps::Body;
use crate::tree::{Combine, Splitter, Step, Value};

impl Walk<'_> {
    /// Returns false for a step that has no block.
    pub(super) fn block_step(&mut self, step: &mut Step) -> bool {
        match step.spec.name {
            "filter" => {
                let skipped = self.paths.clone();
                self.block(&mut step.block);
                self.paths.add(&skipped);
            }
            "choice" => self.choice(step),
            "idempotent_consumer" => self.idempotent_consumer(step),
            "do_try" => self.do_try(step),
            "circuit_breaker" => self.circuit_breaker(step),
            "loop" | "loop_while" => self.repeat(step),
            "split" => self.split(step),
            "multicast" => self.multicast(step),
            "aggregate" => self.aggregate(step),
            _ if step.spec.body == Body::None => return false,
            _ => self.block(&mut step.block),
        }
        true
    }

    /// Follows `steps` from `entry`, and returns the paths at their end.
    fn block_from(&mut self, entry: &Paths, steps: &mut [Step]) -> Paths {
        self.paths.clone_from(entry);
        self.block(steps);
        self.paths.clone()
    }

    fn choice(&mut self, step: &mut Step) {
        let mut ends = self.paths.clone();
        ends.end();
        for branch in &mut step.block {
            self.read_arguments(branch);
            let entry = self.paths.clone();
            ends.add(&self.block_from(&entry, &mut branch.block));
            self.paths = entry;
        }
        if step.block.iter().all(|branch| branch.spec.name != "otherwise") {
            ends.add(&self.paths);
        }
        self.paths = ends;
    }

    /// Checks that `ends` come back to the type of `entry`, if a step since `relied_on` needed that.
    fn return_to(&mut self, entry: &Paths, ends: &Paths, relied_on: usize, step: &mut Step) {
        let used = entry.reachable().iter().find(|path| self.relied_on[relied_on..].contains(path));
        let Some(&used) = used.filter(|used| **used != Witness::UNTYPED) else { return };
        for end in ends.reachable().iter().filter(|end| !entry.reachable().contains(end)) {
            let both = self.new_witness(false);
            step.typing.after.push((Relation::Agree(used, *end, both), step.argument_span()));
        }
    }

    fn idempotent_consumer(&mut self, step: &mut Step) {
        let entry = self.paths.clone();
        let relied_on = self.relied_on.len();
        let mut ends = self.block_from(&entry, &mut step.block);
        let duplicates = match step.clauses.first_mut() {
            Some(on_duplicate) => self.block_from(&entry, &mut on_duplicate.block),
            None => entry.clone(),
        };
        if step.flag_set_to("skip_duplicate", false).is_some() {
            self.return_to(&entry, &duplicates, relied_on, step);
        } else {
            ends.add(&duplicates);
        }
        self.paths = ends;
    }

    fn repeat(&mut self, step: &mut Step) {
        let entry = self.paths.clone();
        let relied_on = self.relied_on.len();
        self.relied_on.extend(step.typing.read);
        let ends = self.block_from(&entry, &mut step.block);
        self.return_to(&entry, &ends, relied_on, step);
        // Either may run no round at all.
        self.paths.add(&entry);
    }

    fn do_try(&mut self, step: &mut Step) {
        let continuing = std::mem::take(&mut self.continuing);
        let mut outside = std::mem::replace(&mut self.at_failure, Paths::none());
        let stopped_outside = std::mem::replace(&mut self.at_stop, Paths::none());
        let entry = self.paths.clone();
        let mut ends = self.block_from(&entry, &mut step.block);
        let failed =
            if self.at_failure.reachable().is_empty() { entry } else { self.at_failure.clone() };
        for clause in &mut step.clauses {
            if clause.spec.name == "do_catch" {
                self.paths = failed.clone();
                if failed.reachable().contains(&Witness::UNTYPED) && !failed.is_untyped() {
                    clause.typing.role = Role::Encode;
                    self.paths = Paths::of(Witness::UNTYPED);
                }
                self.read_arguments(clause);
                self.block(&mut clause.block);
                ends.add(&self.paths);
                continue;
            }
            let mut arriving = ends.clone();
            arriving.add(&self.at_failure);
            arriving.add(&self.at_stop);
            let finished = self.block_from(&arriving, &mut clause.block);
            if clause.block.iter().any(super::needs::may_replace_body) {
                ends = finished;
            }
        }
        self.paths = ends;
        self.continuing = continuing;
        outside.add(&self.at_failure);
        self.at_failure = outside;
        self.at_stop.add(&stopped_outside);
    }

    fn circuit_breaker(&mut self, step: &mut Step) {
        let entry = self.paths.clone();
        let continuing = std::mem::take(&mut self.continuing);
        let outside = self.at_failure.clone();
        let mut ends = self.block_from(&entry, &mut step.block);
        self.continuing = continuing;
        // The fallback gets the message as it was before the block.
        if let Some(fallback) = step.clauses.first_mut() {
            self.at_failure = outside;
            ends.add(&self.block_from(&entry, &mut fallback.block));
        }
        self.paths = ends;
    }

    /// Follows steps that run on an exchange of their own, and returns the bodies that it can end with.
    fn child(&mut self, entry: &Paths, steps: &mut [Step]) -> Paths {
        let parent = self.paths.clone();
        let at_failure = self.at_failure.clone();
        let at_stop = std::mem::replace(&mut self.at_stop, Paths::none());
        let mut ends = self.block_from(entry, steps);
        ends.add(&self.at_stop);
        self.paths = parent;
        self.at_failure = at_failure;
        self.at_stop = at_stop;
        ends
    }

    /// The type of the items, and of the `Vec`, that bodies of the types `items` are gathered into.
    fn gather(
        &mut self,
        items: &Paths,
        checks: &mut Vec<super::Check>,
        span: proc_macro2::Span,
    ) -> Option<(Witness, Witness)> {
        let item =
            Some(self.common(items, span, checks)).filter(|item| *item != Witness::UNTYPED)?;
        let item = self.checked("CanBeCopied", item, span, checks);
        Some((item, self.derived("batch_of", item, span, checks)))
    }

    /// Goes on with what `collect` makes of the children's `results`. Returns the type of its items.
    fn collect(&mut self, step: &mut Step, results: &Paths) -> Option<Witness> {
        let argument = step.argument_span();
        let gathered = match step.option("collect")?.1 {
            Value::Combine(Combine::Nothing) => return None,
            Value::Combine(Combine::Named("JsonArray")) => {
                self.gather(results, &mut step.typing.after, argument)
            }
            _ => None,
        };
        self.paths.set(gathered.map_or(Witness::UNTYPED, |(_, list)| list));
        gathered.map(|(item, _)| item)
    }

    fn split(&mut self, step: &mut Step) {
        let argument = step.argument_span();
        let reads_value = match step.arguments.first() {
            Some(Value::Splitter(Splitter::Items(list))) => list.body_path().is_some(),
            Some(Value::Splitter(splitter)) => matches!(splitter, Splitter::Rust(_)),
            _ => {
                self.has_gap |= self.has_typed_step;
                false
            }
        };
        let whole = step.typing.read.filter(|_| reads_value);
        let parts = whole.map(|whole| self.new_witness(whole.is_surely_typed));
        let check = |parts| (Relation::HoldsIfSuspect("IsNoResult", parts), argument);
        let check = parts.map(check);
        step.typing.after.extend(check);
        let mut into = None;
        if let Some((_, written)) = step.option("into") {
            let (named, check) = self.named(Some(written), step.option_span("into"));
            let columns = match step.arguments.first() {
                Some(Value::Splitter(Splitter::Form(form))) => columns_of(form, named),
                _ => Vec::new(),
            };
            step.typing.before.extend(check.into_iter().chain(columns));
            into = Some(named);
        }
        let results =
            self.child(&Paths::of(into.or(parts).unwrap_or(Witness::UNTYPED)), &mut step.block);
        let gathered = self.collect(step, &results);
        step.typing.role = Role::Children(Children { parts, into, gathered });
    }

    fn multicast(&mut self, step: &mut Step) {
        let entry = self.paths.clone();
        let mut results = Paths::none();
        let mut last = entry.clone();
        for branch in step.block.chunks_mut(1) {
            last = self.child(&entry, branch);
            results.add(&last);
        }
        if !last.reachable().is_empty() {
            self.paths = last;
        }
        let gathered = self.collect(step, &results);
        step.typing.role = Role::Children(Children { gathered, ..Children::default() });
    }

    fn aggregate(&mut self, step: &mut Step) {
        let argument = step.argument_span();
        let makes_list = step
            .option("combine")
            .is_none_or(|(_, how)| matches!(how, Value::Combine(Combine::Named("JsonArray"))));
        let inputs = self.paths.clone();
        let gathered =
            makes_list.then(|| self.gather(&inputs, &mut step.typing.before, argument)).flatten();
        self.child(
            &Paths::of(gathered.map_or(Witness::UNTYPED, |(_, list)| list)),
            &mut step.block,
        );
        let gathered = gathered.map(|(item, _)| item);
        step.typing.role = Role::Children(Children { gathered, ..Children::default() });
    }
}
