//! Expressions that read the exchange.

use std::borrow::Cow;

use super::{Expression, Rendering};
use crate::message::HeaderName;
use crate::message::json_fields::select_in;
use crate::message::json_path::Segment;
use crate::setup::KeyShape;
use crate::{Body, CamelError, Exchange, Setup, Text, Value};

#[inline]
fn or_null(value: Option<&Value>) -> Cow<'_, Value> {
    Cow::Borrowed(value.unwrap_or(&Value::Null))
}

pub struct WholeBody;

impl Expression for WholeBody {
    fn shape(&self) -> KeyShape {
        KeyShape::Body
    }

    #[inline]
    fn value<'a>(&'a self, exchange: &'a Exchange) -> Result<Cow<'a, Value>, CamelError> {
        exchange.input.body.to_value().map(Cow::Owned)
    }

    fn body(&self, exchange: &Exchange) -> Result<Body, CamelError> {
        exchange.input.body.encoded().cloned()
    }
}

pub struct Header(HeaderName);

impl Header {
    #[must_use]
    pub fn new(name: Text) -> Self {
        Self(HeaderName::new(name))
    }

    #[inline(never)]
    fn render_other(&self, value: &Value, out: &mut Rendering) -> Result<(), CamelError> {
        out.push_value(Ok(value), || self.shape())
    }
}

impl Expression for Header {
    #[inline]
    fn is_repeatable(&self) -> bool {
        true
    }

    fn prepare(&mut self, setup: &mut Setup) {
        require_name(&self.0.text, setup);
    }

    fn shape(&self) -> KeyShape {
        KeyShape::Computed(format!("${{header.{}}}", self.0.text.to_ascii_lowercase()))
    }

    #[inline(always)]
    fn value<'a>(&'a self, exchange: &'a Exchange) -> Result<Cow<'a, Value>, CamelError> {
        Ok(or_null(exchange.input.headers.find(self.0.as_name_ref())))
    }

    #[inline(always)]
    fn borrowed<'a>(&'a self, exchange: &'a Exchange) -> Option<&'a Value> {
        Some(exchange.input.headers.find(self.0.as_name_ref()).unwrap_or(&Value::Null))
    }

    #[inline(always)]
    fn render(&self, exchange: &Exchange, out: &mut Rendering) -> Result<(), CamelError> {
        match exchange.input.headers.find(self.0.as_name_ref()) {
            Some(Value::Text(text)) if !out.is_key() => out.push_text(text),
            other => return self.render_other(other.unwrap_or(&Value::Null), out),
        }
        Ok(())
    }
}

pub struct Property(pub Text);

impl Expression for Property {
    #[inline]
    fn is_repeatable(&self) -> bool {
        true
    }

    fn prepare(&mut self, setup: &mut Setup) {
        require_name(&self.0, setup);
    }

    fn shape(&self) -> KeyShape {
        KeyShape::Computed(format!("${{exchangeProperty.{}}}", self.0))
    }

    #[inline]
    fn value<'a>(&'a self, exchange: &'a Exchange) -> Result<Cow<'a, Value>, CamelError> {
        Ok(or_null(exchange.property(&self.0)))
    }
}

pub(crate) fn require_name(name: &str, setup: &mut Setup) {
    if name.is_empty() {
        setup.fault("the name of a header or property is empty");
    }
}

/// A path into the JSON of the body, a header or a property.
pub struct JsonPath<E>(pub E, pub &'static [Segment]);

impl<E: Expression> Expression for JsonPath<E> {
    fn prepare(&mut self, setup: &mut Setup) {
        self.0.prepare(setup);
    }

    fn shape(&self) -> KeyShape {
        let path: String = self.1.iter().map(ToString::to_string).collect();
        KeyShape::Computed(format!("{}{path}}}", self.0.shape().to_string().trim_end_matches('}')))
    }

    fn value<'a>(&'a self, exchange: &'a Exchange) -> Result<Cow<'a, Value>, CamelError> {
        let found = match self.0.body(exchange)? {
            Body::Empty => Ok(Value::Null),
            json => json.json_bytes().map(|_| select_in(&json, self.1))?,
        };
        found.map(Cow::Owned).map_err(|error| {
            CamelError::InvalidMessage(format!("cannot read `{}`: {error}", self.shape()).into())
        })
    }
}

pub struct IdOfExchange;

impl Expression for IdOfExchange {
    fn shape(&self) -> KeyShape {
        KeyShape::Computed("${exchangeId}".into())
    }

    fn value<'a>(&'a self, exchange: &'a Exchange) -> Result<Cow<'a, Value>, CamelError> {
        Ok(Cow::Owned(exchange.id().to_string().into()))
    }
}
