use std::collections::HashMap;

use crate::{Message, Text};

/// What few exchanges have: the claim checks of `scope = Exchange`, and a reply.
#[derive(Clone, Default)]
pub(crate) struct Stash {
    pub(crate) values: HashMap<Text, Message>,
    pub(crate) stacks: HashMap<Text, Vec<Message>>,
    /// With whether an error handler chose it.
    pub(super) reply: Option<(super::Reply, bool)>,
}
