//! Whether some message can make a set of Simple predicates true at once.
//!
//! It answers "no" only with proof, by the runtime's rules of comparison: null equals only null and
//! has no order; two numbers compare by value, and anything else by its text; beside a number
//! literal, what is not a number is neither greater nor less. It uses only `std`, because a test
//! of the runtime includes this file to hold it to those rules.

use std::cmp::Ordering;
use std::collections::BTreeMap;

/// How many partial choices a search may try. After that the answer is "it may hold".
const MAX_TRIES: usize = 256;
const FRACTION_DIGITS: usize = 12;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Formula {
    /// A test of the value that the text names. Equal texts name the same value.
    Atom(String, Test),
    Not(Box<Formula>),
    All(Vec<Formula>),
    Any(Vec<Formula>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Test {
    Truthy,
    Equals(Case),
    EqualsIgnoringCase(String),
    /// The value is a number, and is ordered thus against this one.
    Ordered(Ordering, i128),
    StartsWith(String),
    EndsWith(String),
    Contains(String),
    /// A test of which nothing is known, except that it gives the same answer twice.
    Opaque(String),
}

/// Every value falls under exactly one of these, once the texts that a formula names are listed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Case {
    Null,
    /// A number, in the units of [`scaled`].
    Number(i128),
    /// A value that displays as this text, which is no number.
    Text(String),
    /// Any value that is not null, a number, or a text that the formula names.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Constant<'a> {
    Null,
    /// A number with no quotes.
    Number(&'a str),
    Text(&'a str),
}

impl Formula {
    /// `subject operator constant`, where `operator` names a variant of the runtime's `Operator`.
    pub(crate) fn compare(subject: &str, operator: &str, constant: Constant<'_>) -> Self {
        let atom = |test| Self::Atom(subject.to_owned(), test);
        let case = match constant {
            Constant::Null => Some(Case::Null),
            Constant::Number(text) | Constant::Text(text) => case_of(text),
        };
        let order = match operator {
            "Greater" | "GreaterOrEqual" => Some(Ordering::Greater),
            "Less" | "LessOrEqual" => Some(Ordering::Less),
            _ => None,
        };
        match (operator, order, constant, case) {
            ("EqualIgnoringCase", _, _, Some(Case::Text(text))) => {
                atom(Test::EqualsIgnoringCase(text.to_lowercase()))
            }
            ("Equal", _, _, Some(case)) => atom(Test::Equals(case)),
            (_, Some(order), Constant::Number(_), Some(Case::Number(number))) => {
                let equal = operator.ends_with("OrEqual").then_some(Ordering::Equal);
                let orders = equal.into_iter().chain([order]);
                Self::Any(orders.map(|order| atom(Test::Ordered(order, number))).collect())
            }
            ("StartsWith", _, Constant::Text(text), _) => atom(Test::StartsWith(text.to_owned())),
            ("EndsWith", _, Constant::Text(text), _) => atom(Test::EndsWith(text.to_owned())),
            ("Contains", _, Constant::Text(text), _) => atom(Test::Contains(text.to_owned())),
            _ => atom(Test::Opaque(format!("{operator} {constant:?}"))),
        }
    }

    pub(crate) fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }
}

/// `None` for text that is a number too long to scale, or may be one: in JSON, `1e3` is 1000.
fn case_of(text: &str) -> Option<Case> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let may_be_number = unsigned.starts_with(|first: char| first.is_ascii_digit())
        && unsigned.chars().all(|next| next.is_ascii_digit() || ".eE+-".contains(next))
        && (unsigned.contains(['e', 'E']) || !unsigned.contains(['+', '-']));
    if may_be_number { scaled(text).map(Case::Number) } else { Some(Case::Text(text.to_owned())) }
}

/// A decimal as an even whole number, so that an odd one can stand for all that lie between two.
fn scaled(text: &str) -> Option<i128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    if !(1..=FRACTION_DIGITS).contains(&fraction.len()) {
        return None;
    }
    format!("{whole}{fraction:0<FRACTION_DIGITS$}").parse::<i128>().ok()?.checked_mul(2)
}

impl Test {
    /// `None` if the answer differs between the values of the case, or is not known.
    fn holds(&self, case: &Case) -> Option<bool> {
        match (self, case) {
            (Self::Opaque(_), _) => None,
            (Self::Equals(wanted), _) => Some(wanted == case),
            (Self::Ordered(order, bound), Case::Number(number)) => {
                Some(number.cmp(bound) == *order)
            }
            (Self::Ordered(..), _)
            | (_, Case::Null)
            | (Self::EqualsIgnoringCase(_), Case::Number(_)) => Some(false),
            (Self::Truthy, Case::Number(_)) => Some(true),
            (Self::Truthy, Case::Text(text)) => {
                let is_word = text.contains(char::is_alphanumeric)
                    && !text.trim().eq_ignore_ascii_case("false");
                is_word.then_some(true)
            }
            (Self::EqualsIgnoringCase(lower), Case::Text(text)) => {
                Some(text.to_lowercase() == *lower)
            }
            (Self::StartsWith(start), Case::Text(text)) => Some(text.starts_with(start)),
            (Self::EndsWith(end), Case::Text(text)) => Some(text.ends_with(end)),
            // In a JSON array, `contains` looks for an item.
            (Self::Contains(part), Case::Text(text)) if !text.starts_with('[') => {
                Some(text.contains(part))
            }
            _ => None,
        }
    }

    /// What `other` must give for a value of which this test holds, if that is known.
    fn decides(&self, other: &Self) -> Option<bool> {
        let by_affix = |has: fn(&str, &str) -> bool, own: &str, other: &str| {
            if has(own, other) { Some(true) } else { (!has(other, own)).then_some(false) }
        };
        match (self, other) {
            _ if self == other => Some(true),
            (Self::EqualsIgnoringCase(_), Self::EqualsIgnoringCase(_)) => Some(false),
            (Self::StartsWith(own), Self::StartsWith(other)) => {
                by_affix(|text, start| text.starts_with(start), own, other)
            }
            (Self::EndsWith(own), Self::EndsWith(other)) => {
                by_affix(|text, end| text.ends_with(end), own, other)
            }
            _ => None,
        }
    }

    /// The cases that this test tells apart from their neighbours.
    fn cases(&self) -> Vec<Case> {
        match self {
            Self::Equals(Case::Number(number)) | Self::Ordered(_, number) => {
                [0, -1, 1].map(|offset| Case::Number(number.saturating_add(offset))).into()
            }
            Self::Equals(case) => vec![case.clone()],
            _ => Vec::new(),
        }
    }
}

/// A formula, and the answer that it must give.
pub(crate) type Demand<'f> = (&'f Formula, bool);

/// Returns `false` only if no message can meet all the demands.
pub(crate) fn may_hold(demands: &[Demand<'_>]) -> bool {
    let mut tries = MAX_TRIES;
    search(demands.to_vec(), Vec::new(), BTreeMap::new(), &mut tries)
}

type Tests<'f> = BTreeMap<&'f str, Vec<(&'f Test, bool)>>;

/// Each list in `choices` is met by meeting any one of its demands.
fn search<'f>(
    mut demands: Vec<Demand<'f>>,
    mut choices: Vec<Vec<Demand<'f>>>,
    mut tests: Tests<'f>,
    tries: &mut usize,
) -> bool {
    let Some(left) = tries.checked_sub(1) else { return true };
    *tries = left;
    while let Some((formula, wanted)) = demands.pop() {
        match (formula, wanted) {
            (Formula::Atom(subject, test), _) => {
                tests.entry(subject).or_default().push((test, wanted));
            }
            (Formula::Not(inner), _) => demands.push((inner, !wanted)),
            (Formula::All(terms), true) | (Formula::Any(terms), false) => {
                demands.extend(terms.iter().map(|term| (term, wanted)));
            }
            (Formula::All(terms) | Formula::Any(terms), _) => {
                choices.push(terms.iter().map(|term| (term, wanted)).collect());
            }
        }
    }
    if !tests.values().all(|tests| some_value_may_pass(tests)) {
        return false;
    }
    let Some(choice) = choices.pop() else { return true };
    choice.into_iter().any(|demand| search(vec![demand], choices.clone(), tests.clone(), tries))
}

fn some_value_may_pass(tests: &[(&Test, bool)]) -> bool {
    let allows = |answer: Option<bool>, wanted: bool| answer != Some(!wanted);
    let mut must_hold = tests.iter().filter(|(_, wanted)| *wanted).map(|(test, _)| *test);
    let named = must_hold.clone().chain(tests.iter().map(|(test, _)| *test)).flat_map(Test::cases);
    let mut cases = [Case::Other, Case::Null, Case::Number(1)].into_iter().chain(named);
    cases.any(|case| tests.iter().all(|(test, wanted)| allows(test.holds(&case), *wanted)))
        && must_hold
            .all(|first| tests.iter().all(|(test, wanted)| allows(first.decides(test), *wanted)))
}
