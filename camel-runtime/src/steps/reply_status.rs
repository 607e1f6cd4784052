//! The status of a `reply`.

use std::ops::RangeInclusive;

use crate::expression::Expression;
use crate::telemetry::logging::quoted;
use crate::{CamelError, Exchange, Setup};

pub(crate) const STATUSES: RangeInclusive<u16> = 200..=599;

pub enum ReplyStatus {
    Fixed(u16),
    FromMessage(Box<dyn Expression>),
}

impl ReplyStatus {
    #[must_use]
    pub fn fixed(status: usize) -> Self {
        Self::Fixed(status.try_into().unwrap_or(0))
    }

    pub fn from_message(status: impl Expression) -> Self {
        Self::FromMessage(Box::new(status))
    }

    pub(super) fn prepare(&mut self, setup: &mut Setup) {
        match self {
            Self::Fixed(status) if STATUSES.contains(status) => {}
            Self::Fixed(_) => setup.fault("the status must be from 200 to 599"),
            Self::FromMessage(status) => status.prepare(setup),
        }
    }

    #[inline]
    pub(super) fn of(&self, exchange: &Exchange) -> Result<u16, CamelError> {
        let expression = match self {
            Self::Fixed(status) => return Ok(*status),
            Self::FromMessage(expression) => expression,
        };
        let value = expression.value(exchange)?;
        let text = value.displayed();
        text.parse().ok().filter(|status| STATUSES.contains(status)).ok_or_else(|| {
            let found = if value.is_null() { "missing".to_owned() } else { quoted(&text) };
            let problem = format!("the status is {found}; expected a number from 200 to 599");
            CamelError::InvalidMessage(problem.into())
        })
    }
}
