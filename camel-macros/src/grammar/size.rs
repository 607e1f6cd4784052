//! `"512B"`, `"256KiB"`, `"25MiB"`, `"1GiB"`.

use super::{Cursor, Parsed};

const UNITS: [(&str, usize); 4] = [("B", 1), ("KiB", 1 << 10), ("MiB", 1 << 20), ("GiB", 1 << 30)];

pub(crate) fn parse(text: &str) -> Parsed<usize> {
    let mut unit = Cursor::new(text);
    let digits = unit.take_while(|character| character.is_ascii_digit());
    let Some((_, bytes)) = UNITS.iter().find(|(name, _)| *name == unit.text && !digits.is_empty())
    else {
        return Err(unit
            .fault("expected a size in `B`, `KiB`, `MiB` or `GiB`, such as \"256KiB\"")
            .into());
    };
    let size = digits.text.parse::<usize>().ok().and_then(|count| count.checked_mul(*bytes));
    Ok(size
        .filter(|size| *size > 0)
        .ok_or_else(|| digits.fault("this size is zero, or too large"))?)
}
