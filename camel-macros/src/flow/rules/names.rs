//! What is known of the headers, or of the properties, at one point in a route.

use std::collections::BTreeMap;

use super::built_in;
use super::outline::{Kind, RegexMatches, Selection};

/// What is true of a name when the route runs. Warnings go by this.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Presence {
    /// It is missing on every path.
    Absent,
    Unknown,
    /// On some path it has been set or declared, with no Rust code since.
    Set,
}

/// On which paths the route's text says that a name is set. `strict()` goes by this, and takes Rust
/// code to set only what it declares.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Coverage {
    Never,
    Sometimes,
    Always,
}

/// Why a name is not there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Loss {
    Removed,
    SetInChild,
    NewExchange,
    NotDuplicate,
}

#[derive(Clone, PartialEq)]
pub(super) struct Known {
    pub(super) spelling: String,
    pub(super) presence: Presence,
    pub(super) coverage: Coverage,
    pub(super) is_optional: bool,
    /// Whether it has been set on some path, even if it has been removed since.
    pub(super) was_declared: bool,
    /// Whether a step may have read or sent it since it was set.
    is_used: bool,
    pub(super) loss: Option<Loss>,
}

impl Known {
    /// Whether a strict route may use it.
    pub(super) fn is_declared(&self) -> bool {
        self.coverage == Coverage::Always || (self.is_optional && self.presence != Presence::Absent)
    }

    fn join(&mut self, other: &Self) {
        self.presence = self.presence.max(other.presence);
        if self.coverage != other.coverage {
            self.coverage = Coverage::Sometimes;
        }
        self.is_optional |= other.is_optional;
        self.was_declared |= other.was_declared;
        self.is_used |= other.is_used;
        self.loss = self.loss.or(other.loss);
    }

    /// Takes the value of `other` for the messages that have one.
    fn overlay(&mut self, other: &Self) {
        let coverage = self.coverage.max(other.coverage);
        self.join(other);
        self.coverage = coverage;
    }
}

#[derive(Clone)]
pub(super) struct Names {
    kind: Kind,
    regex_matches: RegexMatches,
    /// The names that the route has mentioned. Those of headers are in lower case.
    known: BTreeMap<String, Known>,
    /// Whether every other name is absent.
    is_closed: bool,
    /// Why every other name is absent, if the user might expect otherwise.
    loss: Option<Loss>,
    /// Other names that match one of these are absent too.
    removals: Vec<Selection>,
    /// Whether a step has set a name that only the running program knows.
    pub(super) has_computed: bool,
}

impl PartialEq for Names {
    fn eq(&self, other: &Self) -> bool {
        self.known == other.known
            && self.removals == other.removals
            && (self.is_closed, self.has_computed) == (other.is_closed, other.has_computed)
    }
}

impl Names {
    pub(super) fn unknown(kind: Kind, regex_matches: RegexMatches) -> Self {
        Self {
            kind,
            regex_matches,
            known: BTreeMap::new(),
            is_closed: false,
            loss: None,
            removals: Vec::new(),
            has_computed: false,
        }
    }

    pub(super) fn key(kind: Kind, name: &str) -> String {
        if kind == Kind::Header { name.to_ascii_lowercase() } else { name.to_owned() }
    }

    pub(super) fn is_mentioned(&self, name: &str) -> bool {
        self.known.contains_key(&Self::key(self.kind, name))
    }

    pub(super) fn mentioned(&self) -> impl Iterator<Item = &Known> {
        self.known.values()
    }

    pub(super) fn get(&self, name: &str) -> Known {
        if let Some(known) = self.known.get(&Self::key(self.kind, name)) {
            return known.clone();
        }
        let removes = |it: &Selection| it.includes(name, self.regex_matches) == Some(true);
        let is_removed = self.removals.iter().any(removes);
        Known {
            spelling: name.to_owned(),
            presence: if self.is_closed || is_removed {
                Presence::Absent
            } else {
                Presence::Unknown
            },
            coverage: Coverage::Never,
            is_optional: false,
            was_declared: false,
            is_used: false,
            loss: if is_removed { Some(Loss::Removed) } else { self.loss },
        }
    }

    fn entry(&mut self, name: &str) -> &mut Known {
        let known = self.get(name);
        self.known.entry(Self::key(self.kind, name)).or_insert(known)
    }

    pub(super) fn set(&mut self, name: &str) {
        let known = self.entry(name);
        known.presence = Presence::Set;
        known.coverage = Coverage::Always;
        known.was_declared = true;
        known.is_used = false;
        known.loss = None;
    }

    pub(super) fn set_optional(&mut self, name: &str) {
        let known = self.entry(name);
        known.presence = Presence::Set;
        known.is_optional = true;
        known.was_declared = true;
        known.loss = None;
    }

    /// Records a read. The route expects the name, so it is no misspelling of one that is set later.
    pub(super) fn note_use(&mut self, name: &str) {
        self.entry(name).is_used = true;
    }

    pub(super) fn note_use_of_all(&mut self) {
        for known in self.known.values_mut() {
            known.is_used = true;
        }
    }

    pub(super) fn lose(&mut self, name: &str, loss: Loss) {
        let known = self.entry(name);
        known.presence = Presence::Absent;
        known.coverage = Coverage::Never;
        known.loss = Some(loss);
    }

    pub(super) fn remove(&mut self, selection: &Selection) {
        let mentioned = self.known.values().map(|known| known.spelling.clone());
        let names: Vec<String> = mentioned.chain(selection.names().map(str::to_owned)).collect();
        for name in names {
            match selection.includes(&name, self.regex_matches) {
                Some(true) => self.lose(&name, Loss::Removed),
                Some(false) => {}
                None => self.entry(&name).presence = Presence::Unknown,
            }
        }
        if !selection.has_only_names() && !self.removals.contains(selection) {
            self.removals.push(selection.clone());
        }
    }

    /// From here on there are no names but those that are set. `loss` explains it to a reader.
    pub(super) fn close(&mut self, loss: Option<Loss>) {
        *self = Self { is_closed: true, loss, ..Self::unknown(self.kind, self.regex_matches) };
    }

    /// From here on any name may be there, and any may be missing.
    pub(super) fn open(&mut self) {
        for known in self.known.values_mut() {
            known.presence = Presence::Unknown;
            known.loss = None;
        }
        self.is_closed = false;
        self.loss = None;
        self.removals.clear();
    }

    /// Stops taking the names that are set for what a later, unknown name was meant to be.
    pub(super) fn stop_suggesting(&mut self) {
        for known in self.known.values_mut() {
            known.presence = known.presence.min(Presence::Unknown);
        }
    }

    /// Calls `merge` for each name that either side has mentioned.
    fn merge(&mut self, other: &Self, merge: impl Fn(&mut Known, &Known)) {
        for (key, theirs) in &other.known {
            if !self.known.contains_key(key) {
                self.entry(&theirs.spelling);
            }
        }
        for (key, known) in &mut self.known {
            match other.known.get(key) {
                Some(theirs) => merge(known, theirs),
                None => merge(known, &other.get(&known.spelling)),
            }
        }
        self.has_computed |= other.has_computed;
    }

    fn join_the_rest(&mut self, other: &Self) {
        self.is_closed &= other.is_closed;
        self.loss = self.loss.filter(|_| other.loss.is_some());
        self.removals.retain(|removal| other.removals.contains(removal));
    }

    /// Keeps what holds both here and in `other`, as where two paths meet.
    pub(super) fn join(&mut self, other: &Self) {
        self.merge(other, Known::join);
        self.join_the_rest(other);
    }

    /// As [`Self::join`], but a name that is set here stays declared.
    pub(super) fn join_leniently(&mut self, other: &Self) {
        self.merge(other, |known, theirs| {
            let coverage = known.coverage;
            known.join(theirs);
            known.coverage = known.coverage.max(coverage);
        });
        self.join_the_rest(other);
    }

    /// Lays the selected headers of `other` over these.
    pub(super) fn overlay(&mut self, other: &Self, selection: &Selection) {
        for name in selection.names() {
            self.entry(name);
        }
        let regex_matches = self.regex_matches;
        self.merge(other, |known, theirs| {
            if selection.includes(&known.spelling, regex_matches) != Some(false) {
                known.overlay(theirs);
            }
        });
        if !selection.has_only_names() {
            self.join_the_rest(other);
        }
    }

    /// Records the names that were set in a child exchange, and have stayed there.
    pub(super) fn leave_behind(&mut self, child: &Self) {
        for theirs in child.known.values().filter(|it| it.presence == Presence::Set) {
            let name = &theirs.spelling;
            if self.is_mentioned(name) && self.get(name).presence != Presence::Absent {
                continue;
            }
            // A child that uses the name may be hiding one that came with the message.
            let is_sure = !theirs.is_used || built_in::names(self.kind).contains(&name.as_str());
            let known = self.entry(name);
            known.loss = Some(Loss::SetInChild);
            if is_sure {
                known.presence = Presence::Absent;
            }
        }
    }
}
