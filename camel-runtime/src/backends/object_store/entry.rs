//! The object that stands for one payload: its name and its bytes.

use bytes::Bytes;
use object_store::PutPayload;
use sha2::{Digest, Sha256};

use crate::backend::durable::{decode, unreadable};
use crate::{CamelError, LeaseOwner, Message};

const VERSION: u8 = 1;

/// `PLACE-EXPIRY-UNIQUE`. No name is ever used twice, and no entry is ever changed.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name {
    pub(super) place: u64,
    pub(super) expiry: u64,
    unique: String,
}

impl Name {
    pub(super) fn new(place: u64, expiry: u64) -> Self {
        Self { place, expiry, unique: LeaseOwner::unique().to_string() }
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, '-');
        let name = Self {
            place: parts.next()?.parse().ok()?,
            expiry: parts.next()?.parse().ok()?,
            unique: parts.next()?.to_owned(),
        };
        let is_ours =
            name.unique.len() == 32 && name.unique.bytes().all(|digit| digit.is_ascii_hexdigit());
        (is_ours && name.to_string() == text).then_some(name)
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}-{}-{}", self.place, self.expiry, self.unique)
    }
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct LargeBody {
    pub(super) name: String,
    pub(super) length: u64,
    pub(super) digest: [u8; 32],
}

/// Encodes an entry. If `body` refers to a large body, `message` holds only the headers.
pub(super) fn encode(
    message: &Message,
    body: Option<&LargeBody>,
) -> Result<PutPayload, CamelError> {
    let body = postcard::to_allocvec(&body)
        .map_err(|error| CamelError::InvalidMessage(error.to_string().into()))?;
    let message = message.encode()?;
    let digest = Sha256::new().chain_update(&body).chain_update(&message).finalize();
    Ok([[&[VERSION], &digest[..], &body].concat(), message].into_iter().map(Bytes::from).collect())
}

pub(super) fn read(key: &str, stored: &[u8]) -> Result<(Message, Option<LargeBody>), CamelError> {
    let damaged = || unreadable(key, "it is damaged: its checksum is wrong");
    let (version, rest) = stored.split_first().ok_or_else(damaged)?;
    if *version != VERSION {
        return Err(unreadable(
            key,
            format_args!(
                "it has format version {version}, and this build reads version {VERSION}; upgrade camel-runtime"
            ),
        ));
    }
    let (_, rest) = rest
        .split_first_chunk::<32>()
        .filter(|(digest, rest)| Sha256::digest(rest)[..] == **digest)
        .ok_or_else(damaged)?;
    let (body, message): (Option<LargeBody>, _) =
        postcard::take_from_bytes(rest).map_err(|error| unreadable(key, error))?;
    Ok((decode(key, message)?, body))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(2000) })]

        #[test]
        fn a_changed_entry_is_refused_and_cannot_panic_even_with_a_right_checksum(
            is_large: bool,
            place: prop::sample::Index,
            removed in 0..4_usize,
            inserted in prop::collection::vec(prop_oneof![0..4_u8, Just(0xff), any::<u8>()], 0..12),
        ) {
            let message = Message::new("an order").with_header("id", 7);
            let body = LargeBody { name: "0-1-a".into(), length: 9 << 20, digest: [7; 32] };
            let stored = Bytes::from(encode(&message, is_large.then_some(&body)).unwrap());
            prop_assert_eq!(read("k", &stored).unwrap().0, message);

            let head = &stored[..33];
            let mut rest = stored[33..].to_vec();
            let start = place.index(rest.len());
            rest.splice(start..rest.len().min(start + removed), inserted);
            prop_assert_eq!(read("k", &[head, &rest].concat()).is_ok(), rest == stored[33..]);
            if let Err(error) = read("k", &[&[VERSION], &Sha256::digest(&rest)[..], &rest].concat()) {
                prop_assert!(!error.to_string().contains("its checksum is wrong"), "{error}");
            }
        }
    }
}
