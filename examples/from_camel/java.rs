//! Strings as Java serializes them, which is how Spring writes to Redis unless told otherwise.

/// The stream's magic number and version.
const STREAM: [u8; 4] = [0xac, 0xed, 0, 5];
const SHORT_STRING: u8 = 0x74;
const LONG_STRING: u8 = 0x7c;

/// Reads UTF-8 too.
pub fn text(bytes: &[u8]) -> Option<String> {
    let mut rest = match bytes.strip_prefix(&STREAM) {
        None => return String::from_utf8(bytes.into()).ok(),
        Some(
            [SHORT_STRING, _, _, rest @ ..] | [LONG_STRING, _, _, _, _, _, _, _, _, rest @ ..],
        ) => rest,
        Some(_) => return None,
    };
    // Each UTF-16 unit is written as UTF-8 would write that number.
    let (mut units, low) = (Vec::new(), |byte: u8| u16::from(byte & 0x3f));
    loop {
        let (unit, length) = match *rest {
            [] => return String::from_utf16(&units).ok(),
            [first @ ..0x80, ..] => (first.into(), 1),
            [first @ 0xc0..0xe0, second, ..] => (low(first) << 6 | low(second), 2),
            [first @ 0xe0..0xf0, second, third, ..] => {
                (low(first) << 12 | low(second) << 6 | low(third), 3)
            }
            _ => return None,
        };
        units.push(unit);
        rest = &rest[length..];
    }
}
