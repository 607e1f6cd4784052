//! Both sides of an outbox that a test has stubbed.

use super::relay::RelayOptions;
use super::writer::key_of;
use crate::backend::durable::encode;
use crate::backend::{Filled, StubReading, StubTransaction};
use crate::{BoxError, Exchange, Message, MockEndpoint, Target};

pub(super) fn reading(name: String, options: &RelayOptions) -> StubReading {
    StubReading {
        name,
        prefetch: options.prefetch,
        redelivery_delay: options.redelivery_delay,
        keeps_keys_in_order: true,
        gives_streams: false,
        add_headers: |delivery, headers| {
            let id = format!("00000000-0000-4000-8000-{:012x}", delivery.number);
            headers.insert("CamelOutboxId", id);
            headers.insert("CamelOutboxFailures", delivery.failures);
        },
        admit: None,
    }
}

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
