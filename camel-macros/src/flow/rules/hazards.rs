//! Hazards: settings that are legal, but give up a guarantee.
//!
//! A hazard is a risk on any path, so this reads the steps in the order of their text, where `walk`
//! keeps only what holds on every path.

use super::finding::{Finding, Place, is_settled};
use super::outline::{
    Action, ChildKind, Children, ClaimCheck, Consumer, KeyKind, Op, Outline, Program, Send, Site,
    Source, Step, Target,
};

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
const UNANSWERED_REDELIVERY: Hazard = (
    "early_completion",
    "the key is done at the end of the block, before this reply is sent. If sending fails, the request comes again \
     as a duplicate and is never answered. Give the consumer an `.on_duplicate() { .reply(..) }`",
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

/// The hazards of an exchange that enters the route `entry`, and of the routes that it calls.
pub(crate) fn find(program: &Program<'_>, entry: usize) -> Vec<Finding> {
    let route = &program.routes[entry];
    let source = &route.source;
    let mut search = Search {
        program,
        source,
        route: entry,
        around: vec![route.outline],
        visited: Vec::new(),
        branches: Vec::new(),
        branch_count: 0,
        stored: Vec::new(),
        tickets: Vec::new(),
        may_have_stored: false,
        found: Vec::new(),
    };
    search.raise(Some(source.at), source.repeats_failures, POISON_MESSAGE);
    search.raise(Some(source.at), source.acks_on_receipt, ACK_ON_RECEIPT);
    search.raise(source.ordered_by, !source.has_dead_letter, REORDERED_BY_FAILURE);
    search.call(entry, After::default());
    search.found
}

/// What happens after a step.
#[derive(Clone, Copy, Default, PartialEq)]
#[allow(clippy::struct_excessive_bools)]
struct After {
    is_followed: bool,
    /// Whether the step is in a part or branch whose keys are confirmed before its result is used.
    is_result_at_risk: bool,
    /// Whether a transaction that is open around the step commits.
    commits: bool,
    /// Whether a key around the step is done before a reply is sent, and its duplicates get none.
    is_reply_at_risk: bool,
}

impl After {
    fn followed_if(self, is_followed: bool) -> Self {
        Self { is_followed: self.is_followed || is_followed, ..self }
    }
}

/// Whether one of these steps is a reply, or may lead to one.
fn may_reply(steps: &[Step]) -> bool {
    steps.iter().flat_map(|step| &step.ops).any(|op| match op {
        Op::Reply(_) | Op::Fragment(_) | Op::Try { .. } | Op::Breaker { .. } => true,
        Op::Send(send) => {
            send.targets.iter().any(|target| matches!(target, Target::Direct(_) | Target::Unknown))
        }
        Op::Block(steps) => may_reply(steps),
        Op::Choice { branches, .. } => branches.iter().any(|branch| may_reply(&branch.steps)),
        _ => false,
    })
}

struct Search<'a> {
    program: &'a Program<'a>,
    /// The source of the route that the exchange entered.
    source: &'a Source,
    route: usize,
    around: Vec<&'a Outline>,
    visited: Vec<(usize, After)>,
    /// The numbers of the blocks around the present step that may not run, outermost first.
    branches: Vec<usize>,
    branch_count: usize,
    stored: Vec<(&'a ClaimCheck, Vec<usize>)>,
    /// The steps in `stored` whose payloads are in memory and have not been read back.
    tickets: Vec<&'a ClaimCheck>,
    /// Whether there has been a step that only `start()` can see into.
    may_have_stored: bool,
    found: Vec<Finding>,
}

impl<'a> Search<'a> {
    fn raise(&mut self, at: Option<Site>, applies: bool, (word, risk): Hazard) {
        if let Some(at) = at.filter(|_| applies && !is_settled(word, &self.around)) {
            let place = Place { route: self.route, at, subject: String::new() };
            let message = risk.to_owned();
            self.found.push(Finding { place, word, message, may_suit_others: false });
        }
    }

    fn call(&mut self, route: usize, after: After) {
        let after = After { commits: false, ..after };
        if self.visited.contains(&(route, after)) {
            return;
        }
        self.visited.push((route, after));
        let outline = self.program.routes[route].outline;
        let caller = std::mem::replace(&mut self.route, route);
        self.around.push(outline);

        let may_have_stored = self.may_have_stored;
        self.block(outline.dead_letter.as_slice(), After { is_result_at_risk: false, ..after });
        self.may_have_stored = may_have_stored;
        self.block(&outline.steps, after);
        for handler in &outline.handlers {
            let swallows = handler.is_catch_all && handler.continues == Some(true);
            self.raise(Some(handler.at), swallows && self.source.redelivers, SWALLOWED_OUTAGE);
            self.branch(&handler.branch.steps, after);
        }

        self.around.pop();
        self.route = caller;
    }

    fn block(&mut self, steps: &'a [Step], after: After) {
        for (index, step) in steps.iter().enumerate() {
            let mut after = after.followed_if(index + 1 < steps.len());
            // The keys in a transaction are done too early only if a step follows the whole of it.
            after.commits |= !after.is_followed && step.ops.contains(&Op::Commits);
            for op in &step.ops {
                self.op(op, step.at, after);
            }
        }
    }

    fn branch(&mut self, steps: &'a [Step], after: After) {
        self.branch_count += 1;
        self.branches.push(self.branch_count);
        self.block(steps, after);
        self.branches.pop();
    }

    fn op(&mut self, op: &'a Op, at: Site, after: After) {
        match op {
            Op::Send(send) => self.send(send, after),
            Op::Reply(at) => {
                let applies = after.is_reply_at_risk && self.source.is_acknowledged_queue;
                self.raise(Some(*at), applies, UNANSWERED_REDELIVERY);
            }
            Op::ClaimCheck(check) => self.claim_check(check),
            Op::Consumer(consumer) => self.consumer(consumer, at, after),
            Op::Children(children) => self.children(children, at, after),
            Op::Fragment(None) => self.pass_unseen_step(),
            Op::Fragment(Some(fragment)) => {
                self.around.push(fragment);
                self.block(&fragment.steps, after);
                self.around.pop();
            }
            Op::Block(steps) | Op::Enrich { send: steps, .. } => self.block(steps, after),
            Op::Choice { branches, .. } => {
                for branch in branches {
                    self.branch(&branch.steps, after);
                }
            }
            // The next round comes after every step of the block.
            Op::Loop { steps, repeats, .. } => self.branch(steps, after.followed_if(*repeats)),
            Op::Try { steps, catches, finally } => {
                let inside = after.followed_if(finally.is_some());
                self.block(steps, inside);
                for catch in catches {
                    self.branch(&catch.branch.steps, inside);
                }
                self.block(finally.as_deref().unwrap_or_default(), after);
            }
            Op::Breaker { steps, fallback } => {
                self.branch(steps, after);
                self.branch(fallback.as_deref().unwrap_or_default(), after);
            }
            _ => {}
        }
    }

    /// The step may store or restore a payload, so later steps get no hazard that depends on which.
    fn pass_unseen_step(&mut self) {
        self.may_have_stored = true;
        self.tickets.clear();
    }

    fn send(&mut self, send: &Send, after: After) {
        let at = Some(send.at);
        for target in &send.targets {
            match (target, self.program.reader_of(target)) {
                (_, Some(route)) => self.call(route, after),
                (Target::Seda, _) => self.raise(at, self.source.redelivers, VOLATILE_HANDOFF),
                (Target::Outside, _) => self.raise(at, !self.tickets.is_empty(), VOLATILE_PAYLOAD),
                (Target::Inside, _) => {}
                (Target::Direct(_) | Target::Unknown, _) => self.pass_unseen_step(),
            }
        }
    }

    fn children(&mut self, children: &'a Children, at: Site, after: After) {
        let kind = children.kind;
        let source = self.source;
        let has_order = source.ordered_by.is_some() || (source.has_own_order && source.redelivers);
        self.raise(Some(at), kind == ChildKind::Batch && has_order, REORDERED_BY_BATCH);
        for (index, block) in children.blocks.iter().enumerate() {
            let is_last = index + 1 == children.blocks.len();
            let is_used = match kind {
                ChildKind::Parts => children.combine.is_some(),
                ChildKind::Copies => children.combine.is_some() || is_last,
                ChildKind::Recipients => true,
                ChildKind::Batch | ChildKind::Tap => false,
            };
            let is_at_risk = if children.settles_with_parent {
                after.is_result_at_risk
            } else {
                after.is_followed
            };
            let inside = After { is_result_at_risk: is_used && is_at_risk, ..after };
            self.branch(block, inside.followed_if(kind == ChildKind::Copies && !is_last));
        }
    }

    fn consumer(&mut self, consumer: &'a Consumer, at: Site, after: After) {
        let redelivers = self.source.redelivers;
        self.raise(consumer.not_eager, self.source.is_concurrent, RACING_DUPLICATES);
        self.raise(Some(at), after.is_result_at_risk, EARLY_CHILD);
        let early = if redelivers { DISCARDED_REDELIVERY } else { EARLY_COMPLETION };
        self.raise(consumer.completion_eager, after.is_followed, early);
        self.raise(consumer.transactional, after.is_followed && !after.commits, EARLY_COMMIT);
        self.raise(consumer.discards_retries, redelivers, DISCARDED_RETRY);
        let commits = after.commits || consumer.transactional.is_some();
        let is_reply_at_risk = after.is_reply_at_risk
            || (consumer.completion_eager.or(consumer.transactional).is_some()
                && consumer.skips_duplicates == Some(true)
                && !may_reply(&consumer.on_duplicate));
        self.branch(&consumer.steps, After { commits, is_reply_at_risk, ..after });
        self.branch(&consumer.on_duplicate, after);
    }

    fn claim_check(&mut self, check: &'a ClaimCheck) {
        let slot = &check.slot;
        if slot.repository.is_none() {
            return;
        }
        if check.action == Action::Store {
            self.stored.push((check, self.branches.clone()));
            self.tickets.extend(check.is_in_memory.then_some(check));
            return;
        }
        self.tickets.retain(|ticket| !slot.may_be_beside(&ticket.slot));

        let follows_ticket = slot.key_kind == KeyKind::Ticket;
        let may_be_own = |stored: &ClaimCheck| {
            slot.may_be_beside(&stored.slot)
                && (follows_ticket || slot.key.may_equal(&stored.slot.key))
        };
        let nearest = self.stored.iter().map(|(stored, _)| *stored).rfind(|it| may_be_own(it));
        let shares_key = nearest.is_some_and(|ClaimCheck { slot: own, .. }| {
            own.key_kind == KeyKind::Constant
                && own.repository == slot.repository
                && (follows_ticket || own.key == slot.key)
        });
        // A `Set` in a branch beside this one has not stored what this step takes. Nor need one
        // that may not have run, if this step takes whatever the body names.
        let is_on_its_path = self.stored.iter().any(|(stored, around)| {
            may_be_own(stored)
                && (self.branches.starts_with(around)
                    || (!follows_ticket && around.starts_with(&self.branches)))
        });
        let takes_from_others =
            check.action == Action::Take && !is_on_its_path && !self.may_have_stored;
        self.raise(Some(check.at), shares_key, SHARED_CONSTANT_KEY);
        let is_at_risk = takes_from_others && self.source.redelivers;
        self.raise(Some(check.at), is_at_risk, PAYLOAD_LOST_ON_CRASH);
    }
}
