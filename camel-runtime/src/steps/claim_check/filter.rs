use crate::expression::pattern::{Pattern, any_matches};
use crate::{Body, Message, Setup};

/// Which parts of a stored message a claim check restores.
///
/// `route!` makes one from `filter = ".."`, at compile time. The default restores the body alone.
#[derive(Clone, Debug)]
pub struct ClaimCheckFilter {
    body: BodyRule,
    restored: Selection,
    removed: Selection,
}

#[derive(Clone, Copy, Debug)]
pub enum BodyRule {
    Restore,
    Keep,
    Remove,
}

#[derive(Clone, Debug)]
pub enum Selection {
    Only(Vec<Pattern>),
    AllBut(Vec<Pattern>),
}

impl Selection {
    const NOTHING: Self = Self::Only(Vec::new());

    #[inline(always)]
    fn includes(&self, name: &str) -> bool {
        match self {
            Self::Only(patterns) => any_matches(patterns, name),
            Self::AllBut(patterns) => !any_matches(patterns, name),
        }
    }

    #[inline]
    fn is_nothing(&self) -> bool {
        matches!(self, Self::Only(patterns) if patterns.is_empty())
    }
}

#[must_use]
pub fn claim_check_filter(
    body: BodyRule,
    restored: Selection,
    removed: Selection,
) -> ClaimCheckFilter {
    ClaimCheckFilter { body, restored, removed }
}

impl ClaimCheckFilter {
    pub(super) fn everything() -> Self {
        Self { restored: Selection::AllBut(Vec::new()), ..Self::default() }
    }

    pub(super) fn prepare(&mut self, setup: &mut Setup) {
        for Selection::Only(patterns) | Selection::AllBut(patterns) in
            [&mut self.restored, &mut self.removed]
        {
            for pattern in patterns {
                pattern.prepare(setup);
            }
        }
    }

    /// Lays the chosen parts of `stored` over `current`, then applies the `--` rules.
    #[inline]
    pub fn merge(&self, stored: Message, current: &mut Message) {
        match self.body {
            BodyRule::Restore => current.body = stored.body,
            BodyRule::Keep => {}
            BodyRule::Remove => current.body = Body::Empty,
        }
        if !self.restored.is_nothing() {
            current.headers.overlay(&stored.headers, |name| self.restored.includes(name));
        }
        if !self.removed.is_nothing() {
            current.headers.retain(|name, _| !self.removed.includes(name));
        }
    }
}

impl Default for ClaimCheckFilter {
    fn default() -> Self {
        Self { body: BodyRule::Restore, restored: Selection::NOTHING, removed: Selection::NOTHING }
    }
}
