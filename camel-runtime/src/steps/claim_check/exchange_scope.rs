//! `scope = Exchange`: Apache Camel's claim check, private to one exchange.

use super::ClaimCheckFilter;
use crate::setup::Operation;
use crate::steps::StepResult;
use crate::{Exchange, Message, Text};

pub(super) fn apply(
    operation: Operation,
    key: Text,
    filter: &ClaimCheckFilter,
    exchange: &mut Exchange,
) -> StepResult {
    let (kept, message) = exchange.private_claim_checks();
    let encoded = |message: &Message| {
        let mut copy = message.clone();
        copy.body.encode().map(|()| copy)
    };
    let restored = match operation {
        Operation::Set => {
            kept.values.insert(key, encoded(message)?);
            None
        }
        Operation::Push => {
            kept.stacks.entry(key).or_default().push(encoded(message)?);
            None
        }
        Operation::Get => kept.values.get(&key).cloned(),
        Operation::GetAndRemove => kept.values.remove(&key),
        Operation::Pop => kept.stacks.get_mut(&key).and_then(Vec::pop),
    };
    if let Some(restored) = restored {
        filter.merge(restored, message);
    }
    Ok(())
}
