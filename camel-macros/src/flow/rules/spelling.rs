//! Whether one name is a slip of the hand for another.

/// Whether `written` differs from `meant` only in case and separators, or by one slip. Pairs that
/// people choose on purpose do not count: `line1` and `line2`, `item` and `items`, `min` and `max`.
pub(super) fn nearly_spells(written: &str, meant: &str) -> bool {
    let letters = |name: &str| -> Vec<char> {
        name.to_lowercase()
            .chars()
            .filter(|it| !matches!(it, '-' | '_' | '.' | ':' | '/'))
            .collect()
    };
    let (mut longer, mut shorter) = (letters(written), letters(meant));
    if longer.len() < shorter.len() {
        std::mem::swap(&mut longer, &mut shorter);
    }
    let start = longer.iter().zip(&shorter).take_while(|(left, right)| left == right).count();
    match (&longer[start..], &shorter[start..]) {
        ([], []) => !longer.is_empty(),
        // Names that start differently, such as `x-id` and `id`, are seldom meant to be one.
        _ if start == 0 => false,
        ([first, second, rest @ ..], [third, fourth, others @ ..])
            if (first, second, rest) == (fourth, third, others) =>
        {
            longer.len() >= 4 && first.is_alphabetic() && second.is_alphabetic()
        }
        (['s' | 'd' | 'r'], []) => false,
        ([extra, rest @ ..], others) if rest == others => {
            longer.len() >= 5 && extra.is_alphabetic() && !has_lone_letter(written, meant)
        }
        ([one, rest @ ..], [other, others @ ..]) if rest == others => {
            longer.len() >= 6
                && !rest.is_empty()
                && one.is_alphabetic()
                && other.is_alphabetic()
                && !has_lone_letter(written, meant)
        }
        _ => false,
    }
}

/// Whether a name has a single letter as a label after its first word, as `side-a-id` and `partBId`
/// have.
fn has_lone_letter(written: &str, meant: &str) -> bool {
    [written, meant].iter().any(|name| {
        let characters: Vec<char> = name.chars().chain(['-']).collect();
        characters.windows(3).any(|three| {
            let starts_word =
                !three[0].is_alphanumeric() || (three[0].is_lowercase() && three[1].is_uppercase());
            let ends_word =
                !three[2].is_alphanumeric() || (three[0].is_lowercase() && three[2].is_uppercase());
            starts_word && three[1].is_alphabetic() && ends_word && !ends_with_id(three)
        })
    })
}

/// The `I` of `orderID` is no label.
fn ends_with_id(three: &[char]) -> bool {
    three[1..] == ['I', 'D']
}
