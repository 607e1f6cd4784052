use std::collections::HashMap;

use crate::{Message, Text};

/// The private claim checks of one exchange: `scope = Exchange`.
#[derive(Clone, Default)]
pub(crate) struct Stash {
    pub(crate) values: HashMap<Text, Message>,
    pub(crate) stacks: HashMap<Text, Vec<Message>>,
}
