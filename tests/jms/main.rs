//! `jms:` endpoints against a real Artemis. Each test has queues of its own.

mod connecting;
mod flags;
mod messages;
mod options;
mod settling;
mod traps;

use camel_runtime::prelude::*;
use support::servers::eventually;

/// The bodies that a mock has, once it has this many.
async fn arrived(context: &CamelContext, mock: &str, count: usize) -> Vec<String> {
    let mock = context.mock(mock);
    eventually(&format!("{count} messages arrived"), async || mock.received().len() >= count).await;
    support::bodies(&mock)
}

fn texts(messages: &[Message]) -> Vec<String> {
    messages.iter().map(support::text).collect()
}

fn delivery_counts(messages: &[Message]) -> Vec<u32> {
    messages.iter().map(|message| message.headers.parse("JMSXDeliveryCount").unwrap()).collect()
}
