//! Completes the outline that the macro made of a route, with what its steps find as they are
//! prepared: where endpoints lead, what is in fragments, and the values of Rust expressions.

use super::{Address, KeyShape, Setup};
use crate::Location;
use crate::flow::outline::{
    Branch, ClaimCheck, Handler, Identity, KeyKind, Op, Outline, Site, Step, Target,
};
use crate::flow::pack::unpack;
use crate::repository::RepositoryId;

/// The outline of one macro call, with the locations that its sites refer to.
#[derive(Clone, Copy)]
pub struct PackedOutline {
    locations: &'static [Location],
    text: &'static str,
}

impl PackedOutline {
    /// `text` is what the macro has packed.
    #[must_use]
    pub const fn new(locations: &'static [Location], text: &'static str) -> Self {
        Self { locations, text }
    }
}

/// A route's outline, with its fragments and its shared error handler in place.
#[derive(Default)]
pub(crate) struct RouteOutline {
    pub(crate) outline: Outline,
    pub(crate) source_site: Site,
    locations: Vec<&'static Location>,
    /// The warnings that the compiler gave in its fragments and shared error handler, and where the
    /// route uses those.
    pub(crate) warned_parts: Vec<(&'static Location, String)>,
}

/// What a step has found out about itself.
pub(crate) enum Note {
    Send(Vec<Address>),
    ClaimCheck {
        repository: RepositoryId,
        is_in_memory: bool,
        removes_on_success: bool,
        key: KeyShape,
    },
    Consumer(ConsumerOptions),
    Children {
        settle_with_parent: bool,
    },
    Loop {
        count: u32,
    },
    Handler {
        continues: bool,
        is_catch_all: bool,
    },
    Fragment(Box<Outline>),
    /// The step is a user's `Processor`, which may run its fragments in any way.
    Processor,
}

#[allow(clippy::struct_excessive_bools)]
pub(crate) struct ConsumerOptions {
    pub(crate) eager: bool,
    pub(crate) completion_eager: bool,
    pub(crate) transactional: bool,
    pub(crate) skip_duplicate: bool,
    /// Whether a retry can be taken for a duplicate.
    pub(crate) discards_retries: bool,
}

pub(super) type Notes = Vec<(&'static Location, Note)>;

impl RouteOutline {
    pub(crate) fn location(&self, at: Site) -> &'static Location {
        self.locations.get(at.0).copied().unwrap_or(Location::NOWHERE)
    }

    fn unpack(&mut self, packed: PackedOutline) -> Outline {
        let outline = unpack(packed.text, self.locations.len());
        self.locations.extend(packed.locations);
        outline.unwrap_or_default()
    }

    fn note_warnings(&mut self, part: &Outline, used_at: &'static Location) {
        self.warned_parts.extend(part.reported.iter().map(|word| (used_at, word.clone())));
    }
}

impl Setup {
    /// Notes something about the step that is being prepared.
    pub(crate) fn describe(&mut self, note: Note) {
        self.notes.push((self.position.location, note));
    }

    pub(crate) fn prepare_fragment(
        &mut self,
        packed: PackedOutline,
        prepare: impl FnOnce(&mut Self),
    ) {
        let outer = std::mem::take(&mut self.notes);
        prepare(self);
        self.finish_fragment(packed, outer);
    }

    fn finish_fragment(&mut self, packed: PackedOutline, outer: Notes) {
        let notes = std::mem::replace(&mut self.notes, outer);
        let route = &mut self.info.outline;
        let mut fragment = route.unpack(packed);
        route.note_warnings(&fragment, self.position.location);
        Completion { route, notes }.block(&mut fragment.steps);
        self.describe(Note::Fragment(Box::new(fragment)));
    }

    /// Call this once all of the route has been prepared.
    pub(crate) fn finish_outline(
        &mut self,
        own: PackedOutline,
        shared_policy: Option<(PackedOutline, &'static Location)>,
    ) {
        let route = &mut self.info.outline;
        route.source_site = Site(route.locations.len());
        let mut outline = route.unpack(own);
        outline.has_unseen_handlers = false;
        if let Some((packed, used_at)) = shared_policy {
            let shared = route.unpack(packed);
            route.note_warnings(&shared, used_at);
            outline.handlers.extend(shared.handlers);
            outline.dead_letter = outline.dead_letter.or(shared.dead_letter);
            outline.allowed.extend(shared.allowed);
            outline.reported.extend(shared.reported);
        }
        let mut completion = Completion { route, notes: std::mem::take(&mut self.notes) };
        completion.block(outline.dead_letter.as_mut_slice());
        completion.block(&mut outline.steps);
        for handler in &mut outline.handlers {
            completion.handler(handler);
        }
        route.outline = outline;
    }
}

struct Completion<'a> {
    route: &'a RouteOutline,
    notes: Notes,
}

impl Completion<'_> {
    /// Takes the first note of the step at `at` that `is_wanted`.
    fn take(&mut self, at: Site, is_wanted: fn(&Note) -> bool) -> Option<Note> {
        let location = self.route.location(at);
        let is_its =
            |(place, note): &(&Location, Note)| std::ptr::eq(*place, location) && is_wanted(note);
        let index = self.notes.iter().position(is_its)?;
        Some(self.notes.remove(index).1)
    }

    fn take_fragment(&mut self, at: Site) -> Option<Op> {
        match self.take(at, |note| matches!(note, Note::Fragment(_))) {
            Some(Note::Fragment(fragment)) => Some(Op::Fragment(Some(fragment))),
            _ => None,
        }
    }

    fn block(&mut self, steps: &mut [Step]) {
        for Step { at, ops } in steps {
            for op in ops.iter_mut() {
                self.op(op, *at);
            }
            // These fragments are inside a user's processor or sink, which may or may not run them.
            while let Some(fragment) = self.take_fragment(*at) {
                let steps = vec![Step { at: *at, ops: vec![fragment] }];
                let branches = vec![Branch { test: Vec::new(), steps }];
                ops.extend([Op::Choice { branches, is_complete: false }, Op::Code]);
            }
        }
    }

    fn handler(&mut self, handler: &mut Handler) {
        if let Some(Note::Handler { continues, is_catch_all }) =
            self.take(handler.at, |note| matches!(note, Note::Handler { .. }))
        {
            handler.continues = Some(continues);
            handler.is_catch_all = is_catch_all;
        }
        self.block(&mut handler.branch.steps);
    }

    fn op(&mut self, op: &mut Op, at: Site) {
        if matches!(op, Op::Fragment(_)) {
            let is_processor = self.take(at, |note| matches!(note, Note::Processor)).is_some();
            let fragment = if is_processor { None } else { self.take_fragment(at) };
            *op = fragment.unwrap_or(Op::Code);
            return;
        }
        let is_wanted: fn(&Note) -> bool = match op {
            Op::Send(_) => |note| matches!(note, Note::Send(_)),
            Op::ClaimCheck(_) => |note| matches!(note, Note::ClaimCheck { .. }),
            Op::Consumer(_) => |note| matches!(note, Note::Consumer(_)),
            Op::Children(_) => |note| matches!(note, Note::Children { .. }),
            Op::Loop { .. } => |note| matches!(note, Note::Loop { .. }),
            _ => return self.blocks_of(op),
        };
        if let Some(note) = self.take(at, is_wanted) {
            apply(note, op, at);
        }
        self.blocks_of(op);
    }

    fn blocks_of(&mut self, op: &mut Op) {
        match op {
            Op::Block(steps) | Op::Enrich { send: steps, .. } | Op::Loop { steps, .. } => {
                self.block(steps);
            }
            Op::Consumer(consumer) => {
                self.block(&mut consumer.steps);
                self.block(&mut consumer.on_duplicate);
            }
            Op::Choice { branches, .. } => {
                for branch in branches {
                    self.block(&mut branch.steps);
                }
            }
            Op::Children(children) => children.blocks.iter_mut().for_each(|it| self.block(it)),
            Op::Try { steps, catches, finally } => {
                self.block(steps);
                for catch in catches {
                    self.handler(catch);
                }
                self.block(finally.as_deref_mut().unwrap_or_default());
            }
            Op::Breaker { steps, fallback } => {
                self.block(steps);
                self.block(fallback.as_deref_mut().unwrap_or_default());
            }
            _ => {}
        }
    }
}

fn apply(note: Note, op: &mut Op, at: Site) {
    match (note, op) {
        (Note::Send(addresses), Op::Send(send)) => {
            send.targets = addresses.into_iter().map(target).collect();
        }
        (
            Note::ClaimCheck { repository, is_in_memory, removes_on_success, key },
            Op::ClaimCheck(check),
        ) => {
            check.is_in_memory = is_in_memory;
            check.removes_on_success = removes_on_success;
            resolve_slot(check, repository, &key);
        }
        (Note::Consumer(options), Op::Consumer(consumer)) => {
            consumer.not_eager = (!options.eager).then_some(at);
            consumer.completion_eager = options.completion_eager.then_some(at);
            consumer.transactional = options.transactional.then_some(at);
            consumer.discards_retries = options.discards_retries.then_some(at);
            consumer.skips_duplicates = Some(options.skip_duplicate);
        }
        (Note::Children { settle_with_parent }, Op::Children(children)) => {
            children.settles_with_parent = settle_with_parent;
        }
        (Note::Loop { count }, Op::Loop { repeats, .. }) => *repeats = count > 1,
        _ => {}
    }
}

fn target(address: Address) -> Target {
    match address {
        Address::Direct(name) => Target::Direct(name),
        Address::Seda(_) => Target::Seda,
        Address::Outside => Target::Outside,
        Address::Inside | Address::Route(_) | Address::AnyRoute => Target::Inside,
    }
}

fn resolve_slot(check: &mut ClaimCheck, repository: RepositoryId, key: &KeyShape) {
    let slot = &mut check.slot;
    slot.repository = Some(Identity { text: format!("{repository:?}"), is_exact: true });
    slot.key = Identity { text: key.to_string(), is_exact: true };
    if matches!(key, KeyShape::Constant(_)) {
        slot.key_kind = KeyKind::Constant;
    }
}
