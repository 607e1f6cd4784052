//! Processes and servers are killed under load. `TEST_SIZE=full` is 50,000 messages and 20 kills.

mod payments;
mod queue;
