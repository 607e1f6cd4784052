//! The messages of the load. All about one follows from its number.

use camel_runtime::prelude::*;

#[derive(Clone, Copy)]
pub struct Order(pub usize);

#[derive(PartialEq)]
pub enum Outcome {
    Passes,
    FailsOnce,
    PanicsOnce,
    FailsUntilReplayed,
    AlwaysPanics,
}

impl Order {
    pub fn of(message: &Message) -> Result<Self, BoxError> {
        Ok(Self(message.headers.parse("id")?))
    }

    pub fn outcome(self) -> Outcome {
        match self.0 % 100 {
            10 | 40 | 70 => Outcome::FailsOnce,
            20 | 80 => Outcome::PanicsOnce,
            30 | 90 => Outcome::FailsUntilReplayed,
            50 => Outcome::AlwaysPanics,
            _ => Outcome::Passes,
        }
    }

    pub fn body(self) -> String {
        format!("{:15}\n", self.0).repeat(64)
    }

    pub fn trace_parent(self) -> String {
        format!("00-{:032x}-0000000000000001-01", self.0 + 1)
    }

    pub fn message(self) -> Message {
        Message::new(self.body())
            .with_header("id", self.0.to_string())
            .with_header("traceparent", self.trace_parent())
    }
}
