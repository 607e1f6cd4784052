//! Checks that several steps make at `start()`.

use std::sync::Arc;

use crate::Setup;
use crate::steps::Step;
use crate::steps::sequence::Boxed;

pub(super) const MAX_COUNT: usize = 1_000_000;

pub(super) fn check_count(option: &str, count: usize, setup: &mut Setup) {
    if !(1..=MAX_COUNT).contains(&count) {
        setup.fault(format_args!("{option} must be from 1 to {MAX_COUNT}"));
    }
}

/// Prepares a block that tasks will share. Its `Arc` has one owner until the route runs.
pub(super) fn prepare_shared(block: &mut Arc<Boxed>, setup: &mut Setup) {
    match Arc::get_mut(block) {
        Some(block) => block.prepare(setup),
        None => setup.fault("a block that is running cannot be prepared again"),
    }
}
