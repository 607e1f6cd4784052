use camel_runtime::prelude::*;

use crate::figures;

pub const KIB: usize = 1024;

/// An endless series of messages with nine headers.
pub struct Messages {
    body: Body,
    payloads: Vec<&'static str>,
    made: usize,
}

impl Messages {
    pub fn of(body_size: usize) -> Self {
        Self::with_body("x".repeat(body_size).into())
    }

    pub fn with_body(body: Body) -> Self {
        Self { body, payloads: Vec::new(), made: 0 }
    }

    pub fn webhooks(payloads: String) -> Self {
        Self { payloads: payloads.leak().lines().collect(), ..Self::of(0) }
    }

    #[must_use]
    pub fn starting_at(self, made: usize) -> Self {
        Self { made, ..self }
    }

    pub fn make(&mut self) -> Message {
        let mut message = Message::new(
            figures::envelope(self.made, &self.payloads)
                .map_or_else(|| self.body.clone(), Body::from),
        );
        for (name, value) in figures::text_headers(self.made) {
            message.headers.insert(name, value);
        }
        self.made += 1;
        message.with_header("attempt", 1)
    }
}

/// Sixty-four lines of JSON of about 10 KiB each, shaped as webhooks are: objects of links, numbers
/// and flags.
pub fn payloads() -> String {
    let mut random = fastrand::Rng::with_seed(2026);
    let mut field = |number: usize| {
        let word: String =
            std::iter::repeat_with(|| random.lowercase()).take(4 + number % 9).collect();
        let value = match random.u8(..10) {
            0 => random.u32(..).to_string(),
            1 => ["true", "false", "null"][number % 3].to_owned(),
            2 => format!(r#""a line\nand \"{word}\"""#),
            3 | 4 => format!(r#""{word}""#),
            _ => format!(r#""https://api.example.com/repos/shop/orders/{word}/{number}""#),
        };
        format!(r#""{}_{number}":{value}"#, ["id", "html_url", "updated_at"][number % 3])
    };
    let mut object = |number: usize| {
        format!(
            r#""part_{number}":[{{{}}}]"#,
            (0..24).map(&mut field).collect::<Vec<_>>().join(",")
        )
    };
    (0..64)
        .map(|_| format!("{{{}}}", (0..9).map(&mut object).collect::<Vec<_>>().join(",")))
        .collect::<Vec<_>>()
        .join("\n")
}
