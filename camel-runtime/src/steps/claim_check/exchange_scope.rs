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
    let (kept, message) = exchange.private_claim_checks();
    let restored = match operation {
        Operation::Set => {
            kept.values.insert(key, message.clone());
            None
        }
        Operation::Push => {
            kept.stacks.entry(key).or_default().push(message.clone());
            None
        }
        Operation::Get => kept.values.get(&key).cloned(),
        Operation::GetAndRemove => kept.values.remove(&key),
        Operation::Pop => kept.stacks.get_mut(&key).and_then(Vec::pop),
    };
    if let Some(restored) = restored {
        filter.merge(restored, message);
    }
}
