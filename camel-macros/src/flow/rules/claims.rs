//! Follows payloads into their slots and back.

use super::built_in::TICKET;
use super::finding::{Finding, Place};
use super::names::{Loss, Names};
use super::outline::{Action, BodyRule, ClaimCheck, KeyKind, Kind, Name, Pattern, Slot, Usage};
use super::spelling::nearly_spells;
use super::state::{Body, Message, State, Stored};
use super::walk::{Scope, Walk};

impl Walk<'_> {
    pub(super) fn claim_check(&mut self, check: &ClaimCheck, state: &mut State, scope: Scope<'_>) {
        if check.action == Action::Store {
            store(check, state);
            return;
        }
        let small = check.only_if_large.then(|| state.clone());
        let payload = self.fetch(check, state, scope);
        self.check_filter(check, payload.as_ref(), state, scope);
        self.restore(check, payload, state);
        if let Some(small) = small {
            state.message.headers.lose(TICKET, Loss::Removed);
            state.message.headers.join_leniently(&small.message.headers);
            if !matches!(state.message.body, Body::SpentTicket(..)) {
                state.message.body = Body::UNKNOWN;
            }
        }
    }

    /// Reports the filter that has left a spent ticket as the body, now that a step needs the body.
    pub(super) fn check_sent_body(&mut self, state: &State, scope: Scope<'_>) {
        if let Body::SpentTicket(route, at) = state.message.body {
            let place = Place { route, at, subject: "its filter".to_owned() };
            self.judge(place, Some(("ticket_left", TICKET_LEFT.to_owned())), false, scope);
        }
    }

    /// The payload that the step reads, if the route has stored it and every path agrees.
    fn fetch(
        &mut self,
        check: &ClaimCheck,
        state: &mut State,
        scope: Scope<'_>,
    ) -> Option<Message> {
        let wanted = wanted_slot(check, state);
        let own = state.stored.iter().position(|stored| stored.slot == wanted);
        let follows_ticket = check.slot.key_kind == KeyKind::Ticket;
        let place = self.place(check.at, "its key");
        let Some(own) = own else {
            self.check_miss(&wanted, place, state, scope);
            // The step may still reach one of the route's slots, by a key that is spelt otherwise.
            for stored in state.stored.iter_mut().filter(|it| it.slot.may_be_beside(&wanted)) {
                stored.payloads.take_if(|_| check.action == Action::Take);
            }
            return None;
        };
        self.read_back.push(wanted);
        let stored = &mut state.stored[own];
        let is_ticket = follows_ticket && matches!(state.message.body, Body::Ticket { .. });
        if stored.is_stale && !is_ticket {
            stored.payloads = None;
        }
        let is_taken = stored.is_whole && stored.payloads.as_ref().is_some_and(Vec::is_empty);
        let problem = is_taken.then(|| ("missed_claim", ALREADY_TAKEN.to_owned()));
        self.judge(place, problem, true, scope);
        let payloads = stored.payloads.as_mut()?;
        if check.action == Action::Take { payloads.pop() } else { payloads.last().cloned() }
    }

    /// Looks for a payload of the route's own that a read of `wanted` only just misses.
    fn check_miss(&mut self, wanted: &Slot, place: Place, state: &State, scope: Scope<'_>) {
        let is_waiting = |it: &&Stored| it.payloads.as_ref().is_some_and(|it| !it.is_empty());
        let mut waiting = state.stored.iter().rev().filter(is_waiting);
        let missed = waiting.find_map(|it| Some((difference(wanted, &it.slot)?, it.slot.clone())));
        let Some((message, slot)) = missed else {
            return self.judge(place, None, true, scope);
        };
        let finding = Finding { place, word: "missed_claim", message, may_suit_others: true };
        if self.is_wanted(&finding, scope) {
            self.suspects.push((finding, slot));
        }
    }

    /// Checks the headers that the filter names. One that it restores must be in the payload, or
    /// else, if another route has stored the payload, be declared by this one.
    fn check_filter(
        &mut self,
        check: &ClaimCheck,
        payload: Option<&Message>,
        state: &State,
        scope: Scope<'_>,
    ) {
        let mut stored = state.clone();
        if let Some(payload) = payload {
            stored.message = payload.clone();
        } else {
            stored.message.headers.open();
            for known in state.message.headers.mentioned().filter(|it| it.was_declared) {
                stored.message.headers.set_optional(&known.spelling);
            }
        }
        let mut read = |name: &str, usage, state: &mut State| {
            self.read_name(check.at, &Name::new(Kind::Header, name), usage, state, scope);
        };
        for name in check.restored.names() {
            read(name, if payload.is_some() { Usage::Restored } else { Usage::Value }, &mut stored);
        }
        for name in check.restored.except.iter().filter_map(Pattern::as_name) {
            read(name, Usage::Mention, &mut stored);
        }
        let mut restored = state.clone();
        restored.message.headers.overlay(&stored.message.headers, &check.restored);
        for name in check.removed.names() {
            read(name, Usage::Mention, &mut restored);
        }
    }

    fn restore(&mut self, check: &ClaimCheck, payload: Option<Message>, state: &mut State) {
        let own = payload.as_ref().map(|_| wanted_slot(check, state));
        let payload = payload.unwrap_or_else(|| {
            self.unseen += usize::from(!check.restored.patterns.is_empty());
            let mut headers = Names::unknown(Kind::Header, self.program.regex_matches);
            for name in check.restored.names() {
                headers.set_optional(name);
            }
            Message { body: Body::UNKNOWN, headers }
        });
        match check.body {
            BodyRule::Restore => state.set_body(payload.body),
            BodyRule::Remove => state.set_body(Body::UNKNOWN),
            BodyRule::Keep => {
                let is_its_ticket = match &state.message.body {
                    Body::Ticket { slot, .. } => *slot == wanted_slot(check, state),
                    _ => check.slot.key_kind == KeyKind::Ticket && check.slot.repository.is_some(),
                };
                if is_its_ticket && (check.action == Action::Take || check.removes_on_success) {
                    state.message.body = Body::SpentTicket(self.route(), check.at);
                }
            }
        }
        state.message.headers.overlay(&payload.headers, &check.restored);
        // A payload's own headers give the key under which it was stored.
        state.outdate_keys_of(&check.restored, own.as_ref());
        state.remove_headers(&check.removed);
    }
}

const TICKET_LEFT: &str = "this step deletes the payload, and its filter does not restore the body, \
    so the route goes on with a ticket that leads nowhere. Add `body` to the filter";
const ALREADY_TAKEN: &str = "an earlier step has already taken this payload, so there is nothing \
    to restore. Make that step a `Get`, or remove this one";

fn store(check: &ClaimCheck, state: &mut State) {
    let slot = &check.slot;
    let payload = state.message.clone();
    state.message.headers.note_use_of_all();
    let earlier = state.stored.iter().position(|stored| stored.slot == *slot);
    let earlier = earlier.map(|index| state.stored.remove(index));
    // Other exchanges may have pushed onto a stack too, unless they cannot reach it.
    let is_private = slot.repository.is_none() || slot.key.text.contains("${exchangeId}");
    let (mut payloads, is_whole) = match earlier {
        _ if !slot.is_stack => (Vec::new(), true),
        None => (Vec::new(), is_private),
        Some(Stored { payloads: Some(payloads), is_whole, is_stale: false, .. }) => {
            (payloads, is_whole)
        }
        Some(_) => (Vec::new(), false),
    };
    payloads.push(payload);
    state.stored.push(Stored {
        slot: slot.clone(),
        payloads: Some(payloads),
        is_whole: is_whole && !check.only_if_large,
        is_stale: slot.key_kind == KeyKind::Code || slot.key.text.contains("${date"),
    });
    if slot.repository.is_some() {
        // A key that is the whole body leaves the payload in place.
        let body = if slot.key_kind == KeyKind::Ticket {
            Body::UNKNOWN
        } else {
            Body::Ticket { slot: slot.clone(), only_if_large: check.only_if_large }
        };
        state.set_body(body);
    }
    if check.only_if_large {
        state.message.headers.set_optional(TICKET);
    }
}

/// The slot that a read goes to. A key that is the body stands for the key of the ticket.
fn wanted_slot(check: &ClaimCheck, state: &State) -> Slot {
    match &state.message.body {
        Body::Ticket { slot, .. } if check.slot.key_kind == KeyKind::Ticket => {
            Slot { key: slot.key.clone(), key_kind: slot.key_kind, ..check.slot.clone() }
        }
        _ => check.slot.clone(),
    }
}

/// How a read of `wanted` misses `stored`, if the two differ in just one way.
fn difference(wanted: &Slot, stored: &Slot) -> Option<String> {
    if wanted.key != stored.key {
        let is_near = wanted.repository == stored.repository
            && wanted.is_stack == stored.is_stack
            && wanted.key.is_exact
            && stored.key.is_exact
            && is_near_key(&wanted.key.text, &stored.key.text);
        return is_near.then(|| {
            format!(
                "this reads the key \"{}\", but the route has stored the payload under \"{}\". Give \
                 both one spelling",
                wanted.key.text, stored.key.text
            )
        });
    }
    let problem = match (&wanted.repository, &stored.repository) {
        (Some(_), None) => {
            "this reads from a repository, but the route has stored the payload with \
             `scope = Exchange`. Give both steps the same `scope`"
        }
        (None, Some(_)) => {
            "this reads with `scope = Exchange`, but the route has stored the payload in a \
             repository. Give both steps the same `scope`"
        }
        (Some(wanted), Some(stored)) if !wanted.may_equal(stored) => {
            "the route has stored this payload in another repository. Give both steps the same \
             `repository`"
        }
        _ if wanted.is_stack == stored.is_stack => return None,
        _ if wanted.is_stack => {
            "`Pop` reads a stack, but the route has stored this payload with `Set`. Use \
             `GetAndRemove`"
        }
        _ => {
            "the route has put this payload on a stack with `Push`, which only `Pop` reads. Use `Pop`"
        }
    };
    Some(problem.to_owned())
}

/// Whether two keys have the same `${..}`, and nearly the same text around them.
fn is_near_key(wanted: &str, stored: &str) -> bool {
    let split = |key: &str| {
        let mut pieces = key.split("${");
        let mut text = pieces.next().unwrap_or_default().to_owned();
        let mut functions = Vec::new();
        for (function, rest) in pieces.filter_map(|piece| piece.split_once('}')) {
            functions.push(function.to_owned());
            text.push_str(rest);
        }
        (text, functions)
    };
    let (wanted_text, wanted_functions) = split(wanted);
    let (stored_text, stored_functions) = split(stored);
    let is_punctuation = |text: &str| !text.contains(char::is_alphanumeric);
    wanted_functions == stored_functions
        && (nearly_spells(&wanted_text, &stored_text)
            || (is_punctuation(&wanted_text) && is_punctuation(&stored_text)))
}
