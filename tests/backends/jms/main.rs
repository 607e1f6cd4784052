//! `jms:` endpoints against a real Artemis and, in `brokers`, others. Each test has queues of its own.

mod brokers;
mod connecting;
mod flags;
mod messages;
mod options;
mod replies;
#[path = "../brokers/request_reply.rs"]
mod request_reply;
mod settling;
mod traps;

use camel_runtime::prelude::*;
use support::{arrived, texts};

fn delivery_counts(messages: &[Message]) -> Vec<u32> {
    messages.iter().map(|message| message.headers.parse("JMSXDeliveryCount").unwrap()).collect()
}
