//! A send to an outbox that a test has stubbed.

use super::writer::key_of;
use crate::backend::durable::encode;
use crate::backend::{Filled, StubTransaction};
use crate::{BoxError, Exchange, Message, MockEndpoint, Target};

pub(super) struct StubbedWriter {
    pub(super) name: String,
    pub(super) key: Option<Filled>,
}

impl StubbedWriter {
    /// `stored` is the exchange's message with the headers that the sink lists.
    pub(super) async fn insert(
        &self,
        stored: Message,
        exchange: &mut Exchange,
        stub: &MockEndpoint,
    ) -> Result<(), BoxError> {
        // The stored form leaves secret headers out, and has limits.
        let headers = Some(Message::decode(&encode(&stored).await?)?.headers);
        let key = key_of(self.key.as_ref(), exchange)?;
        let open = exchange.open_transaction().cloned();
        let transaction = open.as_deref().and_then(StubTransaction::of);
        if let Some((transaction, key)) = transaction.zip(key.as_ref()) {
            transaction.count_key("outbox", &self.name, key)?;
        }
        stub.receive_in(transaction, exchange, Target::named(&self.name, key), headers).await
    }
}
