//! Numbers, durations, sizes and flags that a route gives as `"{{name}}"`.
//!
//! The macro builds the step with a stand-in for each, and adds a [`Fill`] that sets the real values
//! through the step's own methods. That runs before each `prepare`, so the step checks the values as
//! it checks any other, and keeps them in plain fields.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use super::setting::{parse_duration, parse_size};
use super::{RouteInfo, Setting, Setup, listing};
use crate::Location;
use crate::steps::reply_status::STATUSES;

/// The macro has the same limit for a literal.
const MAX_COUNT: u32 = 1_000_000;

/// Gives a step or an option the values of its placeholders.
pub type Fill<T> = fn(T, &mut Placeholders<'_>) -> T;

/// Reads the placeholders of one step, with a method for each kind of argument. `what` names the
/// argument. After a fault a method returns the stand-in, so that `start()` can go on to find the rest.
pub struct Placeholders<'a> {
    setup: &'a mut Setup,
    filled: Vec<String>,
}

#[allow(missing_docs, reason = "each has the name of its kind in the macro's table")]
impl Placeholders<'_> {
    pub const COUNT: usize = 1;
    pub const RETRIES: u32 = 1;
    pub const STATUS: usize = 200;
    pub const FACTOR: f64 = 1.0;
    pub const FLAG: bool = false;
    pub const PERIOD: Duration = Duration::from_mins(1);
    pub const DURATION: Duration = Self::PERIOD;
    pub const SIZE: usize = 1;

    pub fn count(&mut self, what: &str, text: &Setting<String>) -> usize {
        self.whole_number(what, text, &(1..=MAX_COUNT as usize)).unwrap_or(Self::COUNT)
    }

    pub fn retries(&mut self, what: &str, text: &Setting<String>) -> u32 {
        self.whole_number(what, text, &(0..=MAX_COUNT)).unwrap_or(Self::RETRIES)
    }

    pub fn status(&mut self, what: &str, text: &Setting<String>) -> usize {
        self.whole_number(what, text, &STATUSES).map_or(Self::STATUS, usize::from)
    }

    pub fn factor(&mut self, what: &str, text: &Setting<String>) -> f64 {
        let parse = |text: &str| text.parse().ok().filter(|it| (1.0..=f64::MAX).contains(it));
        self.read(what, text, "a number of at least 1", parse).unwrap_or(Self::FACTOR)
    }

    pub fn flag(&mut self, what: &str, text: &Setting<String>) -> bool {
        self.read(what, text, "`true` or `false`", |text| text.parse().ok()).unwrap_or(Self::FLAG)
    }

    pub fn period(&mut self, what: &str, text: &Setting<String>) -> Duration {
        let parse = |text: &str| parse_duration(text).filter(|period| !period.is_zero());
        let expected = "a duration of at least 1ms, such as 250ms or 30s";
        self.read(what, text, expected, parse).unwrap_or(Self::PERIOD)
    }

    pub fn duration(&mut self, what: &str, text: &Setting<String>) -> Duration {
        let expected = "a duration such as 250ms or 30s";
        self.read(what, text, expected, parse_duration).unwrap_or(Self::DURATION)
    }

    pub fn size(&mut self, what: &str, text: &Setting<String>) -> usize {
        self.read(what, text, "a size such as 256KiB", parse_size).unwrap_or(Self::SIZE)
    }

    fn whole_number<T: FromStr + PartialOrd + Display>(
        &mut self,
        what: &str,
        text: &Setting<String>,
        range: &RangeInclusive<T>,
    ) -> Option<T> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.read(what, text, &expected, |text| text.parse().ok().filter(|it| range.contains(it)))
    }

    /// The fault leaves the value out, since the wrong property may have been named, and hold a secret.
    fn read<T>(
        &mut self,
        what: &str,
        text: &Setting<String>,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Option<T> {
        let problem = match text.resolve(self.setup).map(|filled| parse(&filled)) {
            Ok(Some(value)) => {
                self.filled.push(text.to_string());
                return Some(value);
            }
            Ok(None) => format!("the value of `{text}` is not valid"),
            Err(missing) => missing.to_string(),
        };
        self.setup.fault(format_args!("{what} must be {expected}, but {problem}"));
        None
    }
}

impl Setup {
    /// Runs `fill` for the step or option that is being prepared.
    pub(crate) fn fill_placeholders<T>(
        &mut self,
        fill: impl FnOnce(&mut Placeholders<'_>) -> T,
    ) -> T {
        let mut placeholders = Placeholders { setup: self, filled: Vec::new() };
        let value = fill(&mut placeholders);
        let filled = placeholders.filled;
        if !filled.is_empty() {
            self.info.placeholders.push((self.position.location, listing(filled)));
        }
        value
    }
}

impl RouteInfo {
    /// What to add to a fault of the step at `location`, whose cause may be the value of a property.
    pub(crate) fn placeholders_at(&self, location: &Location) -> String {
        let found = self.placeholders.iter().find(|(at, _)| std::ptr::eq(*at, location));
        found.map_or_else(String::new, |(_, names)| format!(" (`{}` uses {names})", location.name))
    }
}
