//! How the steps with blocks run them. Those that handle errors are in `handlers`.

use super::built_in::{self, DUPLICATE};
use super::names::Loss;
use super::outline::{
    Branch, ChildKind, Children, Combine, Consumer, Content, Merge, Op, Selection, Step,
};
use super::state::{Body, Exits, Message, Path, State, join};
use super::walk::{Scope, Walk};

impl<'a> Walk<'a> {
    pub(super) fn choice(
        &mut self,
        branches: &'a [Branch],
        is_complete: bool,
        state: Box<State>,
        scope: Scope<'a>,
    ) -> Exits {
        let mut taken = Exits::default();
        let mut untaken = Exits::next(state);
        for (index, branch) in branches.iter().enumerate() {
            let test_scope = if index == 0 { scope } else { scope.conditional() };
            untaken = untaken.then(|state| self.ops(&branch.test, state, test_scope));
            if let Some(state) = &mut untaken.next {
                state.pass_test();
                taken = taken.or(self.block(&branch.steps, state.clone(), scope.conditional()));
            }
        }
        untaken.next.take_if(|_| is_complete);
        taken.or(untaken)
    }

    pub(super) fn rounds(
        &mut self,
        test: &'a [Op],
        steps: &'a [Step],
        always_runs: bool,
        mut start: Box<State>,
        scope: Scope<'a>,
    ) -> Exits {
        let inside = if always_runs { scope } else { scope.conditional() };
        let round = |walk: &mut Self, state, scope| {
            walk.ops(test, state, scope).then(|mut state| {
                state.pass_test();
                state.set_built_in(built_in::LOOP_INDEX);
                walk.block(steps, state, scope)
            })
        };
        // A round starts from what holds before the first round and after any other.
        let mut exits = loop {
            let exits = round(self, start.clone(), inside.trial());
            let before = start.clone();
            if let Some(end) = &exits.next {
                start.join(end);
            }
            if start == before || self.is_exhausted() {
                break exits;
            }
        };
        if !scope.is_trial {
            exits = round(self, start.clone(), inside);
        }
        if always_runs { exits } else { exits.or(Exits::next(start)) }
    }

    pub(super) fn consumer(
        &mut self,
        consumer: &'a Consumer,
        mut new: Box<State>,
        scope: Scope<'a>,
    ) -> Exits {
        let scope = scope.conditional();
        let skips = consumer.skips_duplicates;
        new.properties.set_optional(DUPLICATE);
        let mut duplicate = new.clone();
        duplicate.set_built_in(DUPLICATE);
        new.properties.lose(DUPLICATE, Loss::NotDuplicate);
        if skips != Some(true) {
            duplicate.message.headers.set_optional(DUPLICATE);
        }
        let mut exits = self.block(&consumer.on_duplicate, duplicate, scope);
        let also_runs = match skips {
            Some(true) => None,
            Some(false) => exits.next.take(),
            None => exits.next.clone(),
        };
        if let Some(duplicate) = also_runs {
            new.join(&duplicate);
        }
        exits.or(self.block(&consumer.steps, new, scope))
    }

    pub(super) fn enrich(
        &mut self,
        send: &'a [Step],
        merge: Merge,
        state: Box<State>,
        scope: Scope<'a>,
    ) -> Exits {
        let original = state.message.clone();
        let mut exits = self.block(send, state, Scope { policy: None, ..scope });
        // A `stop()` in the called route ends only the look-up.
        exits.next = exits.take_ended();
        if let Some(failed) = &mut exits.failed {
            failed.message = original.clone();
        }
        if let Some(state) = exits.next.as_mut().filter(|_| merge != Merge::Reply) {
            state.message = Message { body: Body::UNKNOWN, ..original };
            state.outdate_keys("");
            if merge == Merge::Code {
                self.unseen += 1;
                state.forget_message();
            }
        }
        exits
    }

    pub(super) fn children(
        &mut self,
        children: &'a Children,
        mut parent: Box<State>,
        scope: Scope<'a>,
    ) -> Exits {
        let kind = children.kind;
        let inside = match kind {
            ChildKind::Copies => scope,
            ChildKind::Parts | ChildKind::Recipients => scope.conditional(),
            ChildKind::Batch => Scope { may_have_error: false, ..scope.conditional() },
            ChildKind::Tap => Scope { may_have_error: false, policy: None, ..scope },
        };
        let mut exits = scope.failure(&parent);
        let mut ends: Vec<Path> = Vec::new();
        let mut may_be_handled = false;
        for block in &children.blocks {
            let policies = self.policies;
            let child = self.child_of(&parent, children);
            let mut ended = self.block(block, child, inside);
            let end = ended.take_ended();
            if let Some(end) = &end {
                parent.join_stored(end);
            }
            ends.push(end);
            may_be_handled = scope.policy.is_some() || self.policies > policies;
            // An `on_exception` runs in the child that has failed, and a `do_catch` in the parent.
            if scope.policy.is_some() && kind != ChildKind::Tap {
                exits = exits.or(ended);
            }
        }
        if !matches!(kind, ChildKind::Batch | ChildKind::Tap) {
            self.go_on_with_results(children, &ends, may_be_handled, &mut parent);
        }
        for end in ends.iter().flatten() {
            parent.message.headers.leave_behind(&end.message.headers);
            parent.properties.leave_behind(&end.properties);
        }
        exits.or(Exits::next(parent))
    }

    fn child_of(&mut self, parent: &State, children: &Children) -> Box<State> {
        let mut child = Box::new(parent.clone());
        child.outdate_keys("${exchangeId}");
        match children.kind {
            ChildKind::Parts => {
                child.set_body(Body::UNKNOWN);
                child.set_built_in(built_in::SPLIT_INDEX);
                child.properties.set_optional(built_in::SPLIT_LINE);
            }
            ChildKind::Copies | ChildKind::Recipients => {
                child.set_built_in(built_in::MULTICAST_INDEX);
            }
            ChildKind::Batch => {
                child.stored.clear();
                child.properties.close(Some(Loss::NewExchange));
                for name in built_in::BATCH {
                    child.set_built_in(name);
                }
                self.combine(children.combine, &mut child);
            }
            ChildKind::Tap => child.stored.retain(|stored| stored.slot.repository.is_some()),
        }
        child
    }

    fn combine(&mut self, how: Option<Combine>, state: &mut State) {
        match how {
            Some(Combine::JsonArray) => state.set_body(Body::Plain(Content::Json)),
            Some(Combine::Lines) => state.set_body(Body::UNKNOWN),
            Some(Combine::Code) => {
                self.unseen += 1;
                state.forget_message();
            }
            None => {}
        }
    }

    /// Gives the parent what it keeps of its children's messages. `may_be_handled` says that a
    /// handler may end the last child, after which the parent has its own message still.
    fn go_on_with_results(
        &mut self,
        children: &Children,
        ends: &[Path],
        may_be_handled: bool,
        parent: &mut State,
    ) {
        let any = ends.iter().cloned().fold(None, join);
        match (children.combine, children.kind, any) {
            (Some(_), kind, any) => {
                if let Some(any) = any {
                    // There may be no part or recipient at all.
                    let mut collected = any.message.headers;
                    if kind != ChildKind::Copies {
                        collected.join(&parent.message.headers);
                    }
                    parent.message.headers.overlay(&collected, &Selection::all_but(Vec::new()));
                }
                self.combine(children.combine, parent);
            }
            (None, ChildKind::Copies, _) => {
                if let Some(Some(last)) = ends.last() {
                    let original = std::mem::replace(&mut parent.message, last.message.clone());
                    if may_be_handled {
                        parent.message.headers.join_leniently(&original.headers);
                        if parent.message.body != original.body {
                            parent.message.body = Body::UNKNOWN;
                        }
                    }
                }
            }
            (None, ChildKind::Recipients, Some(any)) => parent.message.join(&any.message),
            _ => return,
        }
        parent.outdate_keys("");
    }
}
