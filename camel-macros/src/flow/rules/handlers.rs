//! Where an exchange goes when a step fails.

use super::built_in::{CAUGHT, DEAD_LETTER};
use super::names::Loss;
use super::outline::{Handler, Op, Outline, Step};
use super::state::{Exits, Path, State, join};
use super::walk::{Scope, Walk};

impl<'a> Scope<'a> {
    /// The scope of a block whose errors the step around it handles, and the route's policy does not.
    fn caught(self) -> Self {
        Self { policy: None, is_handled: true, ..self }
    }

    fn handling(self) -> Self {
        Self { may_have_error: true, ..self.conditional() }
    }

    fn under(self, policy: &'a Outline) -> Self {
        let has_handlers = policy.has_unseen_handlers || !policy.handlers.is_empty();
        Self {
            policy: has_handlers.then_some(policy),
            is_handled: self.is_handled || has_handlers,
            ..self
        }
    }
}

impl<'a> Walk<'a> {
    pub(super) fn route_with_handlers(
        &mut self,
        outline: &'a Outline,
        state: Box<State>,
        scope: Scope<'a>,
    ) -> Exits {
        self.policies += usize::from(!outline.handlers.is_empty() || outline.dead_letter.is_some());
        self.ops(&outline.entry, state, scope).then(|entered| {
            if let Some(dead_letter) = &outline.dead_letter {
                self.dead_letter(dead_letter, entered.clone(), scope);
            }
            let inside = scope.under(outline);
            let mut exits = self.block(&outline.steps, entered.clone(), inside);
            if outline.entry.iter().any(|op| matches!(op, Op::Require(_))) {
                exits = exits.or(inside.failure(&entered));
            }
            let failed = exits.failed.clone().unwrap_or(entered);
            for handler in &outline.handlers {
                // An error that is not handled goes on to the caller, with what the handler has set.
                let mut handled = self.handler(handler, failed.clone(), scope);
                let left = join(handled.take_ended(), handled.failed);
                if exits.failed.is_some() {
                    exits.failed = join(exits.failed, left);
                }
            }
            exits.failed.take_if(|_| !scope.is_handled);
            exits
        })
    }

    /// A dead letter is a new exchange, with the message as it entered the route.
    fn dead_letter(&mut self, send: &'a Step, mut state: Box<State>, scope: Scope<'a>) {
        state.properties.close(Some(Loss::NewExchange));
        state.stored.clear();
        for name in DEAD_LETTER.always {
            state.message.headers.set(name);
        }
        for name in DEAD_LETTER.sometimes {
            state.message.headers.set_optional(name);
        }
        self.ops(&send.ops, state, scope.handling());
    }

    fn handler(&mut self, handler: &'a Handler, state: Box<State>, scope: Scope<'a>) -> Exits {
        let branch = &handler.branch;
        let is_selective = scope.is_selective || !handler.is_catch_all || !branch.test.is_empty();
        let scope = Scope { policy: None, is_selective, ..scope.handling() };
        self.ops(&branch.test, state, scope).then(|state| self.block(&branch.steps, state, scope))
    }

    /// Runs a step, and goes on after it through each `on_exception` that may continue.
    pub(super) fn guarded(&mut self, ops: &'a [Op], state: Box<State>, scope: Scope<'a>) -> Exits {
        let mut exits = self.ops(ops, state, scope);
        let (Some(policy), Some(failed)) = (scope.policy, &exits.failed) else { return exits };
        let mut continued = None;
        if policy.has_unseen_handlers {
            let mut state = failed.clone();
            state.message.headers.open();
            state.properties.open();
            continued = Some(state);
        }
        for handler in policy.handlers.iter().filter(|it| it.continues != Some(false)) {
            continued = join(continued, self.handler(handler, failed.clone(), scope.trial()).next);
        }
        if let Some(mut continued) = continued {
            continued.properties.set_optional(CAUGHT);
            if let Some(state) = &mut exits.next {
                state.join_continued(&continued);
            } else {
                exits.next = Some(continued);
            }
        }
        exits
    }

    pub(super) fn attempt(
        &mut self,
        steps: &'a [Step],
        catches: &'a [Handler],
        finally: Option<&'a [Step]>,
        state: Box<State>,
        scope: Scope<'a>,
    ) -> Exits {
        let mut exits = self.block(steps, state.clone(), scope.caught());
        let mut caught = exits.failed.clone().unwrap_or(state);
        caught.set_built_in(CAUGHT);
        caught.properties.set_optional(CAUGHT);
        for catch in catches {
            exits = exits.or(self.handler(catch, caught.clone(), scope.caught()));
        }
        if let Some(finally) = finally {
            exits = self.finally(finally, exits, scope);
        }
        exits.failed.take_if(|_| !scope.is_handled);
        exits
    }

    /// The block is checked once, for what holds on every way into it. Each way then goes on as
    /// it was going.
    fn finally(&mut self, steps: &'a [Step], before: Exits, scope: Scope<'a>) -> Exits {
        let Exits { next, stopped, failed } = before;
        let scope = Scope { policy: None, may_have_error: true, ..scope };
        let any = join(next.clone(), join(stopped.clone(), failed.clone()));
        if let Some(any) = any.filter(|_| !scope.is_trial) {
            self.block(steps, any, scope);
        }
        let mut run = |path: Path| {
            path.map(|state| self.block(steps, state, scope.trial())).unwrap_or_default()
        };
        let mut after_stop = run(stopped);
        after_stop.stopped = after_stop.take_ended();
        let mut after_failure = run(failed);
        after_failure.failed = join(after_failure.take_ended(), after_failure.failed.take());
        run(next).or(after_stop).or(after_failure)
    }

    pub(super) fn breaker(
        &mut self,
        steps: &'a [Step],
        fallback: Option<&'a [Step]>,
        mut before: Box<State>,
        scope: Scope<'a>,
    ) -> Exits {
        let mut exits = self.block(steps, before.clone(), scope.conditional().caught());
        let failed = exits.failed.take();
        let Some(fallback) = fallback else {
            let failed = join(Some(before), failed).filter(|_| scope.is_handled);
            return Exits { failed, ..exits };
        };
        // The fallback gets the message as it was, and the properties as the block left them.
        if let Some(failed) = failed {
            before.properties.join(&failed.properties);
            before.join_stored(&failed);
        }
        exits.or(self.block(fallback, before, scope.handling()))
    }
}
