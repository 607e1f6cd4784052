//! The payloads of a stubbed database.

use async_trait::async_trait;

use crate::{CamelError, ClaimCheckRepository, MemoryClaimCheckRepository, Message};

/// A memory repository under another name, so that it raises no hazard which the database would not.
#[derive(Debug)]
pub(super) struct StubPayloads {
    name: String,
    payloads: MemoryClaimCheckRepository,
}

impl StubPayloads {
    pub(super) fn new(name: String) -> Self {
        Self { name, payloads: MemoryClaimCheckRepository::new() }
    }
}

#[async_trait]
impl ClaimCheckRepository for StubPayloads {
    fn name(&self) -> &str {
        &self.name
    }

    async fn set(&self, key: &str, payload: Message) -> Result<(), CamelError> {
        self.payloads.set(key, payload).await
    }

    async fn get(&self, key: &str) -> Result<Message, CamelError> {
        self.payloads.get(key).await
    }

    async fn get_and_remove(&self, key: &str) -> Result<Message, CamelError> {
        self.payloads.get_and_remove(key).await
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        self.payloads.remove(key).await
    }

    async fn push(&self, key: &str, payload: Message) -> Result<(), CamelError> {
        self.payloads.push(key, payload).await
    }

    async fn pop(&self, key: &str) -> Result<Message, CamelError> {
        self.payloads.pop(key).await
    }
}
