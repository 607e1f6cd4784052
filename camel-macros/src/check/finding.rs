//! What a check has found in a route that compiles.

use proc_macro2::Span;

/// A warning, which `allow(name)` accepts and `strict()` makes an error.
pub(super) struct Finding {
    pub(super) span: Span,
    /// One of the words that `allow` takes.
    pub(super) name: &'static str,
    /// What is wrong, and the cure. It has no full stop, because advice about `allow` is appended.
    pub(super) message: String,
}
