//! AMQP ids have four types, and JMS writes each as text with a prefix.

use std::fmt::Write as _;

use fe2o3_amqp::types::messaging::MessageId;
use fe2o3_amqp::types::primitives::Uuid;

const ULONG: &str = "ID:AMQP_ULONG:";
const UUID: &str = "ID:AMQP_UUID:";
const BINARY: &str = "ID:AMQP_BINARY:";

pub(super) fn to_text(id: MessageId) -> String {
    match id {
        MessageId::String(text) => text,
        MessageId::Ulong(number) => format!("{ULONG}{number}"),
        MessageId::Uuid(uuid) => format!("{UUID}{}", uuid_text(&uuid)),
        MessageId::Binary(bytes) => format!("{BINARY}{}", hexadecimal(&bytes).to_uppercase()),
    }
}

pub(super) fn from_text(text: String) -> MessageId {
    let number = || Some(MessageId::Ulong(text.strip_prefix(ULONG)?.parse().ok()?));
    let uuid = || {
        let bytes: [u8; 16] =
            bytes_of(&text.strip_prefix(UUID)?.replace('-', ""))?.try_into().ok()?;
        Some(MessageId::Uuid(bytes.into()))
    };
    let binary = || Some(MessageId::Binary(bytes_of(text.strip_prefix(BINARY)?)?.into()));
    number().or_else(uuid).or_else(binary).unwrap_or(MessageId::String(text))
}

pub(super) fn uuid_text(uuid: &Uuid) -> String {
    let bytes = uuid.as_inner();
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hexadecimal(&bytes[group])).join("-")
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        _ = write!(text, "{byte:02x}");
        text
    })
}

fn bytes_of(digits: &str) -> Option<Vec<u8>> {
    (0..digits.len())
        .step_by(2)
        .map(|start| u8::from_str_radix(digits.get(start..start + 2)?, 16).ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_type_comes_back_from_its_text_and_what_only_looks_like_one_stays_text() {
        let looks_typed = [format!("{ULONG}x"), format!("{UUID}ab"), format!("{BINARY}aé")]
            .map(MessageId::String);
        let typed = [
            MessageId::Ulong(7),
            MessageId::Uuid([0xab; 16].into()),
            MessageId::Binary(vec![0, 0xff].into()),
        ];
        for id in typed.into_iter().chain(looks_typed) {
            assert_eq!(from_text(to_text(id.clone())), id);
        }
    }
}
