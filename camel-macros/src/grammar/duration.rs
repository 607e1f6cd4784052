//! `"250ms"`, `"30s"`, `"1h30m"`. There are no months or years, which have no one length.

use std::time::Duration;

use super::{Cursor, Parsed};

const UNITS: [(&str, u64); 5] =
    [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];

pub(crate) fn parse(text: &str) -> Parsed<Duration> {
    let whole = Cursor::new(text);
    let mut rest = whole;
    let mut millis = 0_u64;
    let mut smaller_units = UNITS.as_slice();
    loop {
        let digits = rest.take_while(|character| character.is_ascii_digit());
        if digits.is_empty() {
            return Err(rest
                .fault("expected a duration, such as \"250ms\", \"30s\", \"5m\", \"24h\" or \"7d\"")
                .into());
        }
        let unit = rest.take_while(|character| !character.is_ascii_digit());
        let Some(index) = smaller_units.iter().position(|(name, _)| *name == unit.text) else {
            return Err(unit.fault(unit_problem(digits.text, unit.text)).into());
        };
        let part = digits
            .text
            .parse::<u64>()
            .ok()
            .and_then(|count| count.checked_mul(smaller_units[index].1));
        millis = part
            .and_then(|part| part.checked_add(millis))
            .ok_or_else(|| whole.fault("this duration is too long"))?;
        smaller_units = &smaller_units[index + 1..];
        if rest.is_empty() {
            return Ok(Duration::from_millis(millis));
        }
    }
}

fn unit_problem(digits: &str, unit: &str) -> String {
    match unit {
        "" => format!("a duration needs a unit: \"{digits}ms\" or \"{digits}s\""),
        "." | "," => "a duration has no fractions; use a smaller unit, as in \"1500ms\"".to_owned(),
        _ if UNITS.iter().any(|(name, _)| *name == unit) => {
            "units go from large to small, once each: \"1h30m\"".to_owned()
        }
        _ => format!("unknown unit `{unit}`; expected `ms`, `s`, `m`, `h` or `d`, with no spaces"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unit_has_its_length() {
        let cases = [
            ("250ms", 250),
            ("30s", 30_000),
            ("5m", 300_000),
            ("24h", 86_400_000),
            ("7d", 604_800_000),
            ("1m1s1ms", 61_001),
        ];
        for (text, millis) in cases {
            assert_eq!(parse(text).unwrap(), Duration::from_millis(millis), "{text}");
        }
    }

    #[test]
    fn doubtful_durations_are_refused() {
        for text in [
            "",
            "30",
            "s",
            "1.5s",
            "-1s",
            "1 s",
            "1M",
            "1y",
            "1s1m",
            "1s1s",
            "99999999999999999999d",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
