//! Rewrites incoming frames that the client cannot parse. It closes the connection on text that is
//! not UTF-8 and on a frame over the agreed size, so one such message would block its queue for
//! ever.

use amq_protocol::frame::parse_frame;
use bytes::{BufMut, Bytes, BytesMut};

/// Marks a message whose properties were replaced, as its `cluster_id`. It also names the header
/// that holds the original properties.
pub(super) const UNREADABLE: &str = "CamelRabbitmqUnreadableProperties";

/// The offset of a frame's payload, which follows its type, channel and length. An end byte comes
/// last.
const PAYLOAD: usize = 7;
const METHOD: u8 = 1;
const CONTENT_HEADER: u8 = 2;
const FRAME_END: u8 = 0xce;
const CONNECTION_TUNE: [u8; 4] = [0, 10, 0, 30];
const CONNECTION_CLOSE: [u8; 4] = [0, 10, 0, 50];
const CHANNEL_CLOSE: [u8; 4] = [0, 20, 0, 40];
const BASIC_DELIVER: [u8; 4] = [0, 60, 0, 60];
/// The client's own limit, which the broker's may lower.
const CLIENT_FRAME_MAX: usize = 16 << 20;

pub(super) struct Repairs {
    frame_max: usize,
}

impl Repairs {
    pub(super) fn new() -> Self {
        Self { frame_max: CLIENT_FRAME_MAX }
    }

    pub(super) fn apply(&mut self, mut frame: BytesMut) -> Bytes {
        match frame.first() {
            // The broker adds headers of its own, and does not check that they still fit.
            Some(&CONTENT_HEADER)
                if frame.len() > self.frame_max || parse_frame(&frame[..]).is_err() =>
            {
                frame = with_properties_set_aside(&frame, self.frame_max).unwrap_or(frame);
            }
            Some(&METHOD) => _ = self.apply_to_method(&mut frame),
            _ => {}
        }
        frame.freeze()
    }

    fn apply_to_method(&mut self, frame: &mut [u8]) -> Option<()> {
        let (method, fields) = frame.get_mut(PAYLOAD..)?.split_first_chunk_mut::<4>()?;
        match *method {
            CONNECTION_TUNE => {
                let offered = u32::from_be_bytes(*fields.get(2..)?.first_chunk()?) as usize;
                self.frame_max = Some(offered).filter(|max| *max > 0)?.min(CLIENT_FRAME_MAX);
                Some(())
            }
            // The reply code is followed by a reason, which the broker may cut in the middle of a
            // character.
            CONNECTION_CLOSE | CHANNEL_CLOSE => repair_text(fields.get_mut(2..)?),
            // The fields are the consumer tag, the delivery tag, a flag, the exchange and the
            // routing key.
            BASIC_DELIVER => {
                let exchange = 1 + usize::from(*fields.first()?) + 9;
                let key = exchange + 1 + usize::from(*fields.get(exchange)?);
                repair_text(fields.get_mut(key..)?)
            }
            _ => None,
        }
    }
}

/// If the short string at the start of `fields` is not UTF-8, replaces its non-ASCII bytes with
/// `?`.
fn repair_text(fields: &mut [u8]) -> Option<()> {
    let (length, rest) = fields.split_first_mut()?;
    let text = rest.get_mut(..usize::from(*length))?;
    if std::str::from_utf8(text).is_err() {
        text.iter_mut().filter(|byte| !byte.is_ascii()).for_each(|byte| *byte = b'?');
    }
    Some(())
}

fn with_properties_set_aside(frame: &[u8], frame_max: usize) -> Option<BytesMut> {
    const HEADERS_AND_CLUSTER_ID: u16 = 1 << 13 | 1 << 2;
    const MAX_KEPT: usize = 100_000;
    // Keep few enough bytes that the message, and a dead letter made from it, fit in a frame.
    let max_kept = MAX_KEPT.min(frame_max - frame_max / 5);
    let (class_and_size, properties) = frame.get(PAYLOAD..frame.len() - 1)?.split_at_checked(12)?;
    let properties = &properties[..properties.len().min(max_kept)];
    let name = [&[u8::try_from(UNREADABLE.len()).ok()?], UNREADABLE.as_bytes()].concat();
    let sized =
        |bytes: &[u8]| Some([&u32::try_from(bytes.len()).ok()?.to_be_bytes(), bytes].concat());
    let table = sized(&[&name[..], b"x", &sized(properties)?].concat())?;
    let mut repaired = BytesMut::from(&frame[..3]);
    repaired.put_slice(&sized(
        &[class_and_size, &HEADERS_AND_CLUSTER_ID.to_be_bytes(), &table, &name].concat(),
    )?);
    repaired.put_u8(FRAME_END);
    Some(repaired)
}
