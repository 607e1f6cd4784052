use camel_runtime::prelude::*;

pub const KIB: usize = 1024;

/// An endless series of messages with nine headers. Each id comes twice, and the tiers take turns.
pub struct Messages {
    body: Body,
    made: usize,
}

impl Messages {
    pub fn of(body_size: usize) -> Self {
        Self { body: "x".repeat(body_size).into(), made: 0 }
    }

    pub fn make(&mut self) -> Message {
        let number = self.made;
        self.made += 1;
        Message::new(self.body.clone())
            .with_header("id", format!("order-{}", number / 2))
            .with_header("tier", ["gold", "silver", "bronze", "none"][number % 4])
            .with_header("foo", "first")
            .with_header("fooBar", "second")
            .with_header("content-type", "application/json")
            .with_header("source", "shop")
            .with_header("region", "eu-west")
            .with_header("attempt", 1)
            .with_header("trace", "4bf92f3577b34da6a3ce929d0e0e4736")
    }
}
