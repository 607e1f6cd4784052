//! Processes and servers are killed, and processes frozen, under load. `TEST_SIZE=full` is 50,000
//! messages, 20 kills and 4 freezes.

mod exactly_once;
mod payments;
mod queue;
mod rows;
mod sharing;
