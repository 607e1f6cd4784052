//! The type of the body through a claim check: a ticket after a store, and the payload after a read.

use quote::ToTokens;

use super::walk::{Paths, Walk};
use super::{Relation, Role, Witness};
use crate::grammar::filter::Action;
use crate::grammar::simple::{Function, Piece, Template};
use crate::tree::{Expression, Name, Step, Value};

/// What an earlier step of the route has stored.
pub(super) struct Stored {
    /// The repository, and whether it is a stack.
    place: (String, bool),
    key: Key,
    payload: Witness,
}

#[derive(PartialEq)]
enum Key {
    /// The body or `ticket()`, which name whatever the body is a ticket for.
    Ticket,
    /// `text` is the same for equal expressions, and `fixed` is its text outside `${..}`.
    Written { text: String, fixed: String },
}

impl Walk<'_> {
    pub(super) fn claim_check(&mut self, step: &mut Step) {
        let argument = step.argument_span();
        let [operation, key] = step.arguments.as_slice() else { return };
        let Some(operation) = operation.as_word() else {
            self.has_gap |= self.has_typed_step;
            return;
        };
        let is_private = step.word_option("scope") == Some("Exchange");
        let repository = match step.option("repository") {
            Some((_, Value::Repository(_, repository))) => repository.to_token_stream().to_string(),
            _ if is_private => String::new(),
            _ => "\"memory\"".to_owned(),
        };
        let place = (repository, matches!(operation, "Push" | "Pop"));
        let key = key_of(key);
        if matches!(operation, "Set" | "Push") {
            return self.store(step, place, key, is_private);
        }
        let rule = match step.option("filter") {
            Some((_, Value::Filter(filter))) => filter.body,
            _ => Action::Restore,
        };
        let payload = match rule {
            Action::Keep => return,
            Action::Remove => Witness::UNTYPED,
            Action::Restore => self.payload(step, &place, &key),
        };
        if operation == "Pop"
            && let Some(top) =
                self.stored.iter().rposition(|held| held.place == place && held.key == key)
        {
            self.stored.remove(top);
        }
        if payload == Witness::UNTYPED {
            return self.paths.set(payload);
        }
        let restored = self.checked("CanBeReadBack", payload, argument, &mut step.typing.before);
        step.typing.role = Role::Restore(restored);
        self.paths.set(restored);
    }

    fn store(&mut self, step: &mut Step, place: (String, bool), key: Key, is_private: bool) {
        let argument = step.argument_span();
        let arriving = self.paths.clone();
        let payload = self.common(&arriving, argument, &mut step.typing.before);
        let may_skip = step.option("min_size").is_some();
        // With `min_size` the payload is read back by `ticket()`.
        let key = if may_skip { Key::Ticket } else { key };
        self.stored.push(Stored { place, key, payload });
        if is_private {
            return;
        }
        if payload == Witness::UNTYPED {
            return self.paths.set(payload);
        }
        let ticket = self.derived("ticket_of", payload, argument, &mut step.typing.before);
        step.typing.role = Role::Store(payload);
        self.paths.set(ticket);
        if may_skip {
            self.paths.add(&arriving);
        }
    }

    /// The type of what a step reads from `place` under `key`.
    fn payload(&mut self, step: &mut Step, place: &(String, bool), key: &Key) -> Witness {
        let argument = step.argument_span();
        let checks = &mut step.typing.before;
        let mut own = Paths::none();
        for held in self.stored.iter().rev().filter(|held| held.place == *place && held.key == *key)
        {
            own.add(&Paths::of(held.payload));
            if place.1 || *key == Key::Ticket {
                break;
            }
        }
        if !own.reachable().is_empty() {
            return self.common(&own, argument, checks);
        }
        // Once the body is a ticket, its key has to be spelt in another way: "order-${header.id}" for
        // "order-${body.id}". Any other fixed text is taken to name another payload.
        let may_be_for_ticket = match (key, self.stored.last()) {
            (Key::Ticket, _) => true,
            (Key::Written { fixed, .. }, Some(held)) => {
                held.place == *place
                    && matches!(&held.key, Key::Written { fixed: stored, .. } if stored == fixed)
            }
            (Key::Written { .. }, None) => false,
        };
        let body = self.common(&self.paths.clone(), argument, checks);
        if !may_be_for_ticket || body == Witness::UNTYPED {
            return Witness::UNTYPED;
        }
        let payload = self.new_witness(false);
        checks.push((Relation::Payload(body, payload), argument));
        payload
    }
}

fn key_of(key: &Value) -> Key {
    let written = |text: String| Key::Written { text, fixed: String::new() };
    let Value::Expression(key) = key else { return written(String::new()) };
    let template = match key {
        Expression::Ticket => return Key::Ticket,
        _ if key.body_path().is_some_and(<[_]>::is_empty) => return Key::Ticket,
        Expression::Template(template) => template.clone(),
        Expression::JsonTemplate(json) => json.template.clone(),
        Expression::JsonPath(path) => Template::of(Function::Body(path.clone())),
        Expression::Header(Name::Literal(name)) => Template::of(Function::Header(name.clone())),
        Expression::Property(Name::Literal(name)) => {
            Template::of(Function::Property(name.clone(), Vec::new()))
        }
        Expression::Closure(closure) => {
            return written(closure.expression.to_token_stream().to_string());
        }
        Expression::Header(Name::Computed(rust))
        | Expression::Property(Name::Computed(rust))
        | Expression::Literal(rust)
        | Expression::Constant(rust)
        | Expression::Function(rust)
        | Expression::KeyArgument(rust) => return written(rust.to_token_stream().to_string()),
        Expression::JsonQuery(query) => return written(query.written.clone()),
        Expression::XPath(_) | Expression::Digits(_) | Expression::Statement(_) => {
            return written(String::new());
        }
    };
    let fixed = template.0.iter().filter_map(|piece| match piece {
        Piece::Text(text) => Some(text.as_str()),
        Piece::Function(_) => None,
    });
    Key::Written { fixed: fixed.collect(), text: format!("{template:?}") }
}
