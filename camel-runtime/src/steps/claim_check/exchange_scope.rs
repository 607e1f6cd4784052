//! `scope = Exchange`: Apache Camel's claim check, private to one exchange.

use super::ClaimCheckFilter;
use crate::setup::Operation;
use crate::{Exchange, Text};

pub(super) fn apply(
    operation: Operation,
    key: Text,
    filter: &ClaimCheckFilter,
    exchange: &mut Exchange,
) {
    let stash = exchange.stash.get_or_insert_default();
    let stashed = match operation {
        Operation::Set => {
            stash.values.insert(key, exchange.input.clone());
            None
        }
        Operation::Push => {
            stash.stacks.entry(key).or_default().push(exchange.input.clone());
            None
        }
        Operation::Get => stash.values.get(&key).cloned(),
        Operation::GetAndRemove => stash.values.remove(&key),
        Operation::Pop => stash.stacks.get_mut(&key).and_then(Vec::pop),
    };
    if let Some(stashed) = stashed {
        filter.merge(stashed, &mut exchange.input);
    }
}
