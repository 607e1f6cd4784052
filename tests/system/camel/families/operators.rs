//! The operands on which Simple's operators differ, and what the manual says that ours then give.

use std::cmp::Ordering;

use crate::case::Id;

/// A value of an input, or a literal.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    kind: &'a str,
    text: &'a str,
    is_number_literal: bool,
}

impl<'a> Operand<'a> {
    pub fn of_input(spelt: Option<&'a String>) -> Self {
        let (kind, text) = spelt.and_then(|spelt| spelt.split_once(':')).unwrap_or(("null", ""));
        Self { kind, text, is_number_literal: false }
    }

    pub fn of_literal(literal: &'a str) -> Self {
        let kind = match literal {
            "null" => "null",
            "true" | "false" => "bool",
            _ if literal.starts_with(['\'', '"']) => "text",
            _ if literal.contains('.') => "float",
            _ if literal.parse::<i32>().is_ok() => "int",
            _ => "long",
        };
        let operand = Self { kind, ..Self::text(literal.trim_matches(['\'', '"'])) };
        Self { is_number_literal: operand.is_number(), ..operand }
    }

    fn text(text: &'a str) -> Self {
        Self { kind: "text", text, is_number_literal: false }
    }

    fn is_number(self) -> bool {
        matches!(self.kind, "int" | "long" | "float")
    }

    /// No value of the cases has more than one decimal place.
    fn tenths(self) -> Option<i128> {
        let (whole, tenth) = self.text.split_once('.').unwrap_or((self.text, "0"));
        whole.parse::<i128>().ok().and(format!("{whole}{tenth}").parse().ok())
    }

    fn order(self, other: Self) -> Ordering {
        let numbers = self.tenths().zip(other.tenths());
        numbers.map_or_else(|| self.text.cmp(other.text), |(left, right)| left.cmp(&right))
    }

    /// Whether both are numbers, and making one the other's type can change it or fail.
    fn is_inexact_beside(self, other: Self) -> bool {
        let is_int = |it: Self| it.text.parse::<i32>().is_ok();
        self.tenths().and(other.tenths()).is_some()
            && (self.kind != other.kind || self.kind == "text")
            && !(is_int(self) && is_int(other))
    }
}

/// The difference that applies here, if one does, and whether the predicate holds by our manual.
pub fn difference(
    left: Operand<'_>,
    operator: &str,
    right: Operand<'_>,
    camel_failed: bool,
) -> Option<(Id, bool)> {
    let positive = if operator == "!=" { "==" } else { operator.trim_start_matches('!') };
    let (id, holds) = if left.kind == "null" || right.kind == "null" {
        null(left, positive, right, camel_failed)?
    } else {
        (cause(left, positive, right, camel_failed)?, holds(left, positive, right)?)
    };
    Some((id, holds == (positive == operator)))
}

fn null(left: Operand<'_>, operator: &str, right: Operand<'_>, failed: bool) -> Option<(Id, bool)> {
    match operator {
        "range" if failed => Some(("simple-range", false)),
        "==" | "=~" => None,
        _ => (left.kind == right.kind).then_some(("simple-null", false)),
    }
}

fn cause(left: Operand<'_>, operator: &str, right: Operand<'_>, failed: bool) -> Option<Id> {
    let items = || -> Vec<Operand<'_>> {
        match operator {
            "in" if right.kind == "text" => right.text.split(',').map(Operand::text).collect(),
            "range" => right.text.split("..").map(Operand::text).collect(),
            _ => vec![right],
        }
    };
    let is_one_bool = (left.kind == "bool") != (right.kind == "bool");
    let is_order = operator.starts_with(['<', '>']);
    Some(match operator {
        "regex" => {
            (!left.text.is_ascii() && right.text.contains(r"\w")).then_some("simple-regex")?
        }
        "range" if failed && items().iter().any(|end| end.text.parse::<u64>().is_err()) => {
            "simple-range"
        }
        "contains" | "~~" if left.is_number() || left.kind == "bool" => "simple-contains",
        "contains" | "~~" | "startsWith" | "endsWith" => return None,
        _ if is_one_bool && left.text != right.text => "simple-bools",
        "in" if right.text.is_empty() || items().iter().any(|item| item.text.starts_with(' ')) => {
            "simple-lists"
        }
        _ if items().iter().any(|item| left.is_inexact_beside(*item)) => "simple-numbers",
        _ if is_order && right.is_number_literal && left.tenths().is_none() => {
            "simple-not-a-number"
        }
        _ if failed && left.is_number() && items().iter().any(|item| item.tenths().is_none()) => {
            "simple-not-a-number"
        }
        "in" if right.kind == "bytes" => "simple-bytes",
        _ if is_order && (left.kind == "bytes" || right.kind == "bytes") => "simple-bytes",
        _ => return None,
    })
}

fn holds(left: Operand<'_>, operator: &str, right: Operand<'_>) -> Option<bool> {
    let order = left.order(right);
    let has_order = left.tenths().is_some() || !right.is_number_literal;
    let (lower_left, lower_right) = (left.text.to_lowercase(), right.text.to_lowercase());
    let beside = |text| left.order(Operand::text(text));
    Some(match operator {
        "==" => order.is_eq(),
        "=~" => order.is_eq() || lower_left == lower_right,
        ">" => has_order && order.is_gt(),
        ">=" => has_order && order.is_ge(),
        "<" => has_order && order.is_lt(),
        "<=" => has_order && order.is_le(),
        "contains" => left.text.contains(right.text),
        "~~" => lower_left.contains(&lower_right),
        "in" => right.text.split(',').any(|item| beside(item.trim()).is_eq()),
        "range" => {
            let (low, high) = right.text.split_once("..")?;
            left.tenths().is_some() && beside(low).is_ge() && beside(high).is_le()
        }
        "regex" if right.text == r"\w+" => left.text.chars().all(char::is_alphanumeric),
        _ => return None,
    })
}
