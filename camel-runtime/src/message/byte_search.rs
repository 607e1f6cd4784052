//! Tests of many bytes at once, written so that the compiler uses vector instructions.
//!
//! `memchr` is the better tool for long text. For a key or a field, calling it costs more than the search.

/// Whether `test` holds of any byte. It should have no branch.
#[inline(always)]
pub(crate) fn any_byte(bytes: &[u8], test: impl Fn(u8) -> bool + Copy) -> bool {
    if let Some(found) = any_in_chunks::<16>(bytes, test) {
        found
    } else if let Some(found) = any_in_chunks::<8>(bytes, test) {
        found
    } else {
        bytes.iter().copied().any(test)
    }
}

/// `None` if there are fewer than `N` bytes. The last chunk overlaps the one before it, so that no
/// byte is tested alone.
#[inline(always)]
fn any_in_chunks<const N: usize>(bytes: &[u8], test: impl Fn(u8) -> bool) -> Option<bool> {
    let any_in = |chunk: &[u8; N]| chunk.iter().fold(false, |any, byte| any | test(*byte));
    Some(any_in(bytes.last_chunk()?) || bytes.as_chunks().0.iter().any(any_in))
}

/// Whether a JSON string must escape the byte.
#[inline(always)]
#[allow(clippy::needless_bitwise_bool, reason = "a branch would prevent vector instructions")]
pub(crate) fn is_special_in_json(byte: u8) -> bool {
    (byte < b' ') | (byte == b'"') | (byte == b'\\')
}

/// One bit for each byte of a text, which is set if a test holds of it.
pub(super) struct Bitmap(Vec<u8>);

impl Bitmap {
    #[inline]
    pub(super) fn of(bytes: &[u8], test: impl Fn(u8) -> bool + Copy) -> Self {
        let (chunks, rest) = bytes.as_chunks();
        let mut words = Vec::with_capacity(chunks.len() + 2);
        words.extend(chunks.iter().map(|chunk| bits_of(chunk, test)));
        let last = rest.iter().rfold(0, |bits, byte| bits << 1 | u64::from(test(*byte)));
        // The spare word lets a search read a whole word from any byte's bit.
        words.extend([last.to_le_bytes(), [0; 8]]);
        Self(words.into_flattened())
    }

    /// The offset of the first byte at or after `at` whose bit is set.
    #[inline(always)]
    pub(super) fn next(&self, mut at: usize) -> Option<usize> {
        loop {
            let word = u64::from_le_bytes(*self.0.get(at / 8..)?.first_chunk()?) >> (at % 8);
            if word != 0 {
                return Some(at + word.trailing_zeros() as usize);
            }
            // The shift has left at least this many of the word's bits.
            at += 56;
        }
    }
}

#[inline(always)]
fn bits_of(chunk: &[u8; 64], test: impl Fn(u8) -> bool) -> [u8; 8] {
    // This multiplier gathers the lowest bit of each byte of a word into its highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut flags = [0; 64];
    for (flag, byte) in flags.iter_mut().zip(chunk) {
        *flag = u8::from(test(*byte));
    }
    let words = flags.as_chunks().0;
    std::array::from_fn(|index| {
        u64::from_le_bytes(words[index]).wrapping_mul(GATHER).to_be_bytes()[0]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_is_found_at_every_offset_of_every_length() {
        for length in 0..140 {
            for offset in 0..=length {
                let bytes: Vec<u8> = (0..length).map(|at| u8::from(at == offset)).collect();
                assert_eq!(any_byte(&bytes, |byte| byte == 1), offset < length);
                let bitmap = Bitmap::of(&bytes, |byte| byte == 1);
                for from in [0, offset / 2, offset] {
                    assert_eq!(bitmap.next(from), (offset < length).then_some(offset));
                }
                assert_eq!(bitmap.next(offset + 1), None);
            }
        }
    }
}
