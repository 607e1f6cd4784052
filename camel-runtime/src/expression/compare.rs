//! The operators of Simple.

use std::cmp::Ordering;

use super::decimal::Decimal;
use super::{Expression, Predicate};
use crate::message::json_path::{Segment, select};
use crate::{CamelError, Exchange, Json, Setup, Value};

#[derive(Clone, Copy)]
pub enum Operator {
    Equal,
    EqualIgnoringCase,
    /// Compares as text, even if both sides are numbers.
    EqualText,
    Greater,
    GreaterOrEqual,
    Less,
    LessOrEqual,
    Contains,
    ContainsIgnoringCase,
    StartsWith,
    EndsWith,
    /// The right side is a JSON array, or text with commas.
    In,
}

pub struct Compare<L, R> {
    pub left: L,
    pub operator: Operator,
    pub right: R,
    /// True if one side is a number literal. Then `'abc' > 100` is false, and is not compared as
    /// text.
    pub numbers_only: bool,
}

impl<L: Expression, R: Expression> Predicate for Compare<L, R> {
    fn prepare(&mut self, setup: &mut Setup) {
        self.left.prepare(setup);
        self.right.prepare(setup);
    }

    #[inline(always)]
    fn matches(&self, exchange: &Exchange) -> Result<bool, CamelError> {
        if let Some(right) = self.right.fixed()
            && let Some(left) = self.left.borrowed(exchange)
        {
            return self.holds_of(left, right);
        }
        self.holds_of(&*self.left.value(exchange)?, &*self.right.value(exchange)?)
    }
}

impl<L, R> Compare<L, R> {
    #[inline(always)]
    fn holds_of(&self, left: &Value, right: &Value) -> Result<bool, CamelError> {
        match (self.operator, left, right) {
            // The fast path: text that starts with an ASCII letter is not a number, so it is
            // compared as text.
            (Operator::Equal, Value::Text(left), Value::Text(right))
                if right.as_bytes().first().is_some_and(u8::is_ascii_alphabetic) =>
            {
                Ok(left == right)
            }
            (operator, left, right) => operator.apply(left, right, self.numbers_only),
        }
    }
}

impl Operator {
    fn apply(self, left: &Value, right: &Value, numbers_only: bool) -> Result<bool, CamelError> {
        if !left.is_null() && !right.is_null() {
            left.check_readable()?;
            right.check_readable()?;
        }
        let ordered =
            |wanted: fn(Ordering) -> bool| order(left, right, numbers_only).is_some_and(wanted);
        Ok(match self {
            Operator::Equal => equal(left, right),
            Operator::EqualIgnoringCase => {
                equal(left, right) || as_lowercase(left, right, |left, right| left == right)
            }
            Operator::EqualText => equal_text(left, right),
            Operator::Greater => ordered(Ordering::is_gt),
            Operator::GreaterOrEqual => ordered(Ordering::is_ge),
            Operator::Less => ordered(Ordering::is_lt),
            Operator::LessOrEqual => ordered(Ordering::is_le),
            Operator::Contains => contains(left, right)?,
            Operator::ContainsIgnoringCase => contains_ignoring_case(left, right)?,
            Operator::StartsWith => as_text(left, right, |left, right| left.starts_with(right)),
            Operator::EndsWith => as_text(left, right, |left, right| left.ends_with(right)),
            Operator::In => is_in(left, right)?,
        })
    }
}

/// `in` over a list that the macro has split.
pub struct OneOf<E>(pub E, pub &'static [&'static str]);

impl<E: Expression> Predicate for OneOf<E> {
    fn prepare(&mut self, setup: &mut Setup) {
        self.0.prepare(setup);
    }

    fn matches(&self, exchange: &Exchange) -> Result<bool, CamelError> {
        let value = self.0.value(exchange)?;
        value.check_readable()?;
        Ok(self.1.iter().any(|item| equal(&value, &crate::Text::from_static(item).into())))
    }
}

/// `range`, with both ends included.
pub struct Within<E>(pub E, pub &'static str, pub &'static str);

impl<E: Expression> Predicate for Within<E> {
    fn prepare(&mut self, setup: &mut Setup) {
        self.0.prepare(setup);
    }

    fn matches(&self, exchange: &Exchange) -> Result<bool, CamelError> {
        let value = self.0.value(exchange)?;
        value.check_readable()?;
        let compared_to = |end| order(&value, &crate::Text::from_static(end).into(), true);
        Ok(compared_to(self.1).is_some_and(Ordering::is_ge)
            && compared_to(self.2).is_some_and(Ordering::is_le))
    }
}

#[inline]
fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Null, other) | (other, Value::Null) => other.is_null(),
        (Value::Bytes(left), Value::Bytes(right)) if left == right => true,
        (Value::Json(left), Value::Json(right)) if left == right => true,
        // Different invalid bytes all display as U+FFFD, so they must not be compared as text.
        (Value::Bytes(bytes), _) | (_, Value::Bytes(bytes)) if bytes.text().is_err() => false,
        _ => order(left, right, false) == Some(Ordering::Equal),
    }
}

fn equal_text(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Null, other) | (other, Value::Null) => other.is_null(),
        (Value::Bytes(left), Value::Bytes(right)) if left == right => true,
        (Value::Bytes(bytes), _) | (_, Value::Bytes(bytes)) if bytes.text().is_err() => false,
        _ => left.displayed() == right.displayed(),
    }
}

/// Compares as numbers if both are numbers, and otherwise as text. Null has no order.
#[inline]
fn order(left: &Value, right: &Value, numbers_only: bool) -> Option<Ordering> {
    match (left, right) {
        (Value::Integer(left), Value::Integer(right)) => Some(left.get().cmp(&right.get())),
        (Value::Null, _) | (_, Value::Null) => None,
        _ => order_by_text(left, right, numbers_only),
    }
}

fn order_by_text(left: &Value, right: &Value, numbers_only: bool) -> Option<Ordering> {
    let left_text = left.displayed();
    let right_text = right.displayed();
    // In text an exponent is not a number, or the ids `0e12` and `0e34` would be equal.
    let number = |text, value: &Value| Decimal::parse(text, matches!(value, Value::Json(_)));
    match (number(&left_text, left), number(&right_text, right)) {
        (Some(left), Some(right)) => Some(left.compare(&right)),
        _ if numbers_only => None,
        _ => Some(left_text.cmp(&right_text)),
    }
}

fn as_text(left: &Value, right: &Value, test: impl Fn(&str, &str) -> bool) -> bool {
    !left.is_null() && !right.is_null() && test(&left.displayed(), &right.displayed())
}

fn as_lowercase(left: &Value, right: &Value, test: impl Fn(&str, &str) -> bool) -> bool {
    as_text(left, right, |left, right| test(&left.to_lowercase(), &right.to_lowercase()))
}

/// Whether any item passes `test`, or `None` if the value is not a JSON array.
fn any_item(list: &Value, test: impl Fn(&Value) -> bool) -> Result<Option<bool>, CamelError> {
    const ITSELF: &[Segment] = &[];
    let Some(array) = list.as_json().filter(|json| json.as_str().starts_with('[')) else {
        return Ok(None);
    };
    for item in array.deserialize::<Vec<&serde_json::value::RawValue>>()? {
        if test(&select(item.get().as_bytes(), ITSELF)?) {
            return Ok(Some(true));
        }
    }
    Ok(Some(false))
}

/// Whether the JSON array has an item that equals `wanted`.
pub(super) fn has_item(array: &Json, wanted: &'static str) -> Result<bool, CamelError> {
    contains(&Value::Json(array.clone()), &crate::Text::from_static(wanted).into())
}

fn contains(whole: &Value, part: &Value) -> Result<bool, CamelError> {
    let in_array = any_item(whole, |item| equal(item, part))?;
    Ok(in_array.unwrap_or_else(|| as_text(whole, part, |whole, part| whole.contains(part))))
}

fn contains_ignoring_case(whole: &Value, part: &Value) -> Result<bool, CamelError> {
    let in_array = any_item(whole, |item| as_lowercase(item, part, |item, part| item == part))?;
    Ok(in_array.unwrap_or_else(|| as_lowercase(whole, part, |whole, part| whole.contains(part))))
}

fn is_in(value: &Value, list: &Value) -> Result<bool, CamelError> {
    let in_array = any_item(list, |item| equal(item, value))?;
    Ok(in_array.unwrap_or_else(|| {
        !list.is_null() && list.displayed().split(',').any(|item| equal(value, &item.trim().into()))
    }))
}
