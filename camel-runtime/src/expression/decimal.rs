//! Comparing numbers exactly, at any length.

use std::cmp::Ordering;

/// `0.DIGITS × 10^magnitude`, borrowing the digits on each side of the point.
pub(crate) struct Decimal<'a> {
    negative: bool,
    whole: &'a str,
    fraction: &'a str,
    magnitude: i128,
}

impl<'a> Decimal<'a> {
    /// Reads `[+-]digits[.digits]`, and an exponent if it is allowed.
    pub(crate) fn parse(text: &'a str, allow_exponent: bool) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        if !unsigned.as_bytes().first()?.is_ascii_digit() {
            return None;
        }
        let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
            Some((mantissa, exponent)) if allow_exponent => {
                (mantissa, exponent.parse::<i64>().ok()?)
            }
            _ => (unsigned, 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
        let is_digits =
            |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        if !is_digits(whole) || !is_digits(fraction) {
            return None;
        }
        let whole = whole.trim_start_matches('0');
        let significant =
            if whole.is_empty() { fraction.trim_start_matches('0') } else { fraction };
        let skipped_zeros = fraction.len() - significant.len();
        Some(Self {
            negative: text.starts_with('-'),
            whole,
            fraction: significant,
            magnitude: i128::from(exponent) + whole.len() as i128 - skipped_zeros as i128,
        })
    }

    fn sign(&self) -> i8 {
        match (self.whole.is_empty() && self.fraction.is_empty(), self.negative) {
            (true, _) => 0,
            (false, true) => -1,
            (false, false) => 1,
        }
    }

    fn digits(&self, width: usize) -> impl Iterator<Item = u8> {
        self.whole.bytes().chain(self.fraction.bytes()).chain(std::iter::repeat(b'0')).take(width)
    }

    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        if self.sign() != other.sign() || self.sign() == 0 {
            return self.sign().cmp(&other.sign());
        }
        let width =
            (self.whole.len() + self.fraction.len()).max(other.whole.len() + other.fraction.len());
        let by_size = self
            .magnitude
            .cmp(&other.magnitude)
            .then_with(|| self.digits(width).cmp(other.digits(width)));
        if self.negative { by_size.reverse() } else { by_size }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn thousandths(value: i64, zeros: usize) -> String {
        let sign = if value < 0 { "-" } else { "" };
        let size = value.unsigned_abs();
        let padding = "0".repeat(zeros);
        format!("{sign}{padding}{}.{:03}{padding}", size / 1000, size % 1000)
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(2000) })]

        #[test]
        fn decimals_order_as_the_integers_that_they_scale(
            left in prop_oneof![any::<i64>(), -2000..2000_i64],
            offset in prop_oneof![any::<i64>(), -2..2_i64],
            zeros in 0..3_usize,
        ) {
            let right = left.wrapping_add(offset);
            let plain = thousandths(left, zeros);
            let scientific = format!("{right}e-3");
            let order = Decimal::parse(&plain, false).unwrap().compare(&Decimal::parse(&scientific, true).unwrap());
            prop_assert_eq!(order, left.cmp(&right));
        }
    }

    #[test]
    fn only_plain_digits_are_a_number() {
        for text in ["", "-", ".5", "5.", "1.2.3", "1e5", " 1", "1 ", "0x10", "--1", "1_000", "NaN"]
        {
            assert!(Decimal::parse(text, false).is_none(), "{text:?}");
        }
    }
}
