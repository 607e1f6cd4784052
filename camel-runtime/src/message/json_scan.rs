//! Finds the top-level names of a JSON object, and checks the rest of it on the way.
//!
//! Most of a document is strings, so one pass with vector instructions first marks every byte at
//! which a string could end. The scan only ever says yes: whatever it does not accept goes to
//! `serde_json`, which decides and words the error.

use std::ops::Range;

use super::byte_search::{Bitmap, is_special_in_json};

/// Adds the byte range of each top-level name to `names`, without its quotes. It returns `None` unless
/// `json` is a valid object with 1 to `max_names` fields, no escape in their names, and values that
/// nest at most [`MAX_DEPTH`] deep. As in `serde_json`, strings that are skipped need not be UTF-8.
pub(super) fn scan_object(
    json: &[u8],
    names: &mut Vec<Range<usize>>,
    max_names: usize,
) -> Option<()> {
    let scan = Scan { json, special: &Bitmap::of(json, is_special_in_json) };
    let mut at = scan.after(b'{', 0)?;
    loop {
        let start = scan.after(b'"', at)?;
        at = scan.string_end(start)?;
        if names.len() == max_names || json[start..at].contains(&b'\\') {
            return None;
        }
        names.push(start..at - 1);
        at = scan.value_end(scan.after(b':', at)?)?;
        match scan.token(at)? {
            (b',', next) => at = next,
            (b'}', next) => return scan.token(next).is_none().then_some(()),
            _ => return None,
        }
    }
}

const MAX_DEPTH: u32 = u64::BITS;

/// Each method takes an offset into the text, and returns the offset after what it has read.
#[derive(Clone, Copy)]
struct Scan<'a> {
    json: &'a [u8],
    /// The quotes, backslashes and control characters.
    special: &'a Bitmap,
}

impl Scan<'_> {
    /// The next byte that is not white space.
    #[inline(always)]
    fn token(self, mut at: usize) -> Option<(u8, usize)> {
        loop {
            let byte = *self.json.get(at)?;
            at += 1;
            if byte > b' ' || !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
                return Some((byte, at));
            }
        }
    }

    #[inline(always)]
    fn after(self, wanted: u8, at: usize) -> Option<usize> {
        if self.json.get(at) == Some(&wanted) {
            return Some(at + 1);
        }
        self.token(at).and_then(|(byte, next)| (byte == wanted).then_some(next))
    }

    /// `at` is just after the opening quote.
    #[inline(always)]
    fn string_end(self, mut at: usize) -> Option<usize> {
        loop {
            at = self.special.next(at)?;
            if self.json.get(at) == Some(&b'"') {
                return Some(at + 1);
            }
            at += match self.json[at..] {
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => {
                    6
                }
                _ => return None,
            };
        }
    }

    /// A name and its colon.
    #[inline(always)]
    fn name_end(self, at: usize) -> Option<usize> {
        self.after(b':', self.string_end(self.after(b'"', at)?)?)
    }

    fn value_end(self, mut at: usize) -> Option<usize> {
        // One bit for each open array or object, the innermost lowest. It is set for an object.
        let mut open = 0_u64;
        let mut depth = 0;
        loop {
            let (first, next) = self.token(at)?;
            at = match first {
                b'"' => self.string_end(next)?,
                b'{' | b'[' => {
                    let is_object = first == b'{';
                    if let Some(end) = self.after(if is_object { b'}' } else { b']' }, next) {
                        end
                    } else if depth == MAX_DEPTH {
                        return None;
                    } else {
                        open = open << 1 | u64::from(is_object);
                        depth += 1;
                        at = if is_object { self.name_end(next)? } else { next };
                        continue;
                    }
                }
                b't' => self.word_end(b"rue", next)?,
                b'f' => self.word_end(b"alse", next)?,
                b'n' => self.word_end(b"ull", next)?,
                b'-' => self.number_end(next)?,
                _ => self.number_end(next - 1)?,
            };
            loop {
                if depth == 0 {
                    return Some(at);
                }
                let is_in_object = open & 1 == 1;
                match self.token(at)? {
                    (b',', next) => {
                        at = if is_in_object { self.name_end(next)? } else { next };
                        break;
                    }
                    (b'}', next) if is_in_object => at = next,
                    (b']', next) if !is_in_object => at = next,
                    _ => return None,
                }
                open >>= 1;
                depth -= 1;
            }
        }
    }

    #[inline(always)]
    fn word_end(self, word: &[u8], at: usize) -> Option<usize> {
        self.json.get(at..)?.starts_with(word).then_some(at + word.len())
    }

    /// A number without its sign. A digit after a leading zero is left for the caller to refuse.
    #[inline]
    fn number_end(self, start: usize) -> Option<usize> {
        let is_at = |at: usize, any: &[u8]| self.json.get(at).is_some_and(|it| any.contains(it));
        let mut at = if is_at(start, b"0") { start + 1 } else { self.digits_end(start)? };
        if is_at(at, b".") {
            at = self.digits_end(at + 1)?;
        }
        if is_at(at, b"eE") {
            at = self.digits_end(at + 1 + usize::from(is_at(at + 1, b"+-")))?;
        }
        Some(at)
    }

    #[inline(always)]
    fn digits_end(self, at: usize) -> Option<usize> {
        let count = self.json.get(at..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(at + count)
    }
}

#[cfg(test)]
mod tests {
    use serde::de::IgnoredAny;

    use super::*;

    fn is_accepted(json: &[u8]) -> bool {
        scan_object(json, &mut Vec::new(), 8).is_some()
    }

    /// Each text differs from a valid one by up to three bytes, inside the value of its one field.
    #[test]
    fn it_accepts_a_value_exactly_if_serde_json_does() {
        const VALUES: [&str; 4] = [
            r#"{"b":[1,-0.5e+3,20E1,true,false,null,{},[]],"c\n":{"d":"\u00e9\"\\ é"}}"#,
            " [ 0 ,\n\t{ \"b\" : [ ] , \"\" : { } } ,\r\"a string of more than thirty-two bytes\" ] ",
            r#"[[["\ud800\/\b\f\r\t"],-10.25e-7]]"#,
            "[0]",
        ];
        const BYTES: &[u8] = b"\"\\/{}[]:,.+-019eEuatn \n\t\x00\x0c\x1f\x7f\xff";
        let mut random = fastrand::Rng::with_seed(17);
        let mut accepted = 0;
        for round in 0..40_000 {
            let mut value = VALUES[round % VALUES.len()].as_bytes().to_vec();
            for _ in 0..random.u8(..4) {
                let at = random.usize(..value.len());
                let byte = BYTES[random.usize(..BYTES.len())];
                match random.u8(..3) {
                    0 => value.insert(at, byte),
                    1 => value[at] = byte,
                    _ => drop(value.remove(at)),
                }
            }
            let json = [br#"{"a":"#, &*value, b"}"].concat();
            let is_valid = serde_json::from_slice::<IgnoredAny>(&json).is_ok();
            assert_eq!(is_accepted(&json), is_valid, "{}", json.escape_ascii());
            accepted += usize::from(is_valid);
        }
        assert!((10_000..30_000).contains(&accepted), "{accepted}");
    }

    #[test]
    fn it_accepts_no_object_that_is_cut_short_or_has_more_after_it() {
        let json = br#" { "a" : "\u00e9" , "b":[1.5e3,true] }"#;
        assert!(is_accepted(json) && is_accepted(&[json, &b" \n"[..]].concat()));
        assert!((0..json.len()).all(|length| !is_accepted(&json[..length])));
        for more in ["}", ",", "1", "\x0c"] {
            assert!(!is_accepted(&[json, more.as_bytes()].concat()), "{more}");
        }
        for wrong in [r#"{"a":1,}"#, r#"{"a" 1}"#, "{a:1}", "{\"a\n\":1}", r#"{"a":1]"#] {
            assert!(!is_accepted(wrong.as_bytes()), "{wrong}");
        }
    }

    #[test]
    fn it_leaves_deep_values_to_serde_json() {
        let nested = |depth| format!(r#"{{"a":{}0{}}}"#, "[".repeat(depth), "]".repeat(depth));
        assert!(is_accepted(nested(64).as_bytes()));
        assert!(!is_accepted(nested(65).as_bytes()));
    }
}
