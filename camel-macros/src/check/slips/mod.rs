//! Mistakes that show in one step, or in the branches of one step, whatever the message holds.

use super::finding::Finding;
use crate::tree::Step;

/// `source` is `None` for a fragment or an error handler.
pub(super) fn find(_source: Option<&Step>, _options: &[Step], _steps: &[Step]) -> Vec<Finding> {
    Vec::new()
}
