//! `${date:now:pattern}`, in UTC.

use std::borrow::Cow;

use jiff::Timestamp;
use jiff::fmt::strtime;

use super::Expression;
use crate::setup::KeyShape;
use crate::{CamelError, Exchange, Value};

/// Holds the `strftime` form into which the macro turned the pattern.
pub struct Now(pub &'static str);

impl Expression for Now {
    fn shape(&self) -> KeyShape {
        KeyShape::Computed(format!("${{date:now:{}}}", self.0))
    }

    fn value<'a>(&'a self, _: &'a Exchange) -> Result<Cow<'a, Value>, CamelError> {
        let text = now().and_then(|now| strtime::format(self.0, now));
        Ok(Cow::Owned(text.map_err(|error| CamelError::from_processor(error.into()))?.into()))
    }
}

/// The current time. `Timestamp::now` would panic if the system clock were out of range.
pub fn now() -> Result<Timestamp, jiff::Error> {
    std::time::SystemTime::now().try_into()
}
