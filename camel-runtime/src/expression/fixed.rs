//! Expressions whose value is known by the time the route starts.

use std::borrow::Cow;

use super::{Expression, Output, Rendering};
use crate::setup::{KeyShape, Resources};
use crate::{Body, CamelError, Exchange, Json, Setup, Text, Value};

pub struct Fixed {
    value: Value,
    /// Set if the constant was given as a body, which converting `value` might not give back.
    body: Option<Body>,
    origin: Origin,
}

enum Origin {
    Given,
    Failed(CamelError),
    RouteId,
    Environment(&'static str),
    Property { name: &'static str, default: Option<&'static str> },
}

impl Fixed {
    #[must_use]
    pub fn new(value: impl Into<Value>) -> Self {
        Self { value: value.into(), body: None, origin: Origin::Given }
    }

    #[must_use]
    pub fn text(text: &'static str) -> Self {
        Self::new(Text::from_static(text))
    }

    #[must_use]
    pub fn null() -> Self {
        Self::new(Value::Null)
    }

    /// A number of any length, which the macro has checked is valid JSON.
    #[must_use]
    pub fn number(digits: &'static str) -> Self {
        Self::from_output(digits.parse::<Json>())
    }

    #[must_use]
    pub fn route_id() -> Self {
        Self { origin: Origin::RouteId, ..Self::null() }
    }

    #[must_use]
    pub fn environment(name: &'static str) -> Self {
        Self { origin: Origin::Environment(name), ..Self::null() }
    }

    #[must_use]
    pub fn property(name: &'static str, default: Option<&'static str>) -> Self {
        Self { origin: Origin::Property { name, default }, ..Self::null() }
    }

    pub(crate) fn from_output(output: impl Output) -> Self {
        match output.into_output() {
            Ok(Ok(value)) => Self::new(value),
            // A stream that is not loaded has no value, but can still be used as a body.
            Ok(Err(body)) => Self {
                value: body.to_value().unwrap_or_default(),
                body: Some(body),
                origin: Origin::Given,
            },
            Err(error) => Self { origin: Origin::Failed(error), ..Self::null() },
        }
    }
}

impl Expression for Fixed {
    #[inline]
    fn is_repeatable(&self) -> bool {
        true
    }

    fn prepare(&mut self, setup: &mut Setup) {
        match self.origin {
            Origin::Given => {}
            Origin::Failed(ref error) => {
                setup.fault(format_args!("the constant is an error: {error}"));
            }
            Origin::RouteId => self.value = setup.route_id().into(),
            Origin::Environment(name) => {
                self.value = std::env::var(name)
                    .or_else(|_| std::env::var(name.to_ascii_uppercase()))
                    .ok()
                    .into();
            }
            Origin::Property { name, default } => {
                let value = setup.property(name).or(default.map(str::to_owned));
                self.value =
                    setup.check(value.ok_or_else(|| Resources::missing_property(name))).into();
            }
        }
    }

    fn prepare_key(&mut self, setup: &mut Setup) {
        self.prepare(setup);
        match self.origin {
            Origin::Environment(name) if self.value.is_null() => {
                setup.fault(format_args!(
                    "the key needs the environment variable {name}, which is not set"
                ));
            }
            Origin::Given if self.value.is_null() => setup.fault("the key is null"),
            _ => {}
        }
    }

    fn shape(&self) -> KeyShape {
        KeyShape::Constant(match self.origin {
            // These may be secrets, and a shape is shown in errors.
            Origin::Environment(name) => format!("${{env.{name}}}"),
            Origin::Property { name, .. } => format!("${{properties:{name}}}"),
            _ => self.value.to_string(),
        })
    }

    #[inline]
    fn fixed(&self) -> Option<&Value> {
        Some(&self.value)
    }

    #[inline]
    fn value<'a>(&'a self, _: &'a Exchange) -> Result<Cow<'a, Value>, CamelError> {
        Ok(Cow::Borrowed(&self.value))
    }

    #[inline]
    fn render(&self, _: &Exchange, out: &mut Rendering) -> Result<(), CamelError> {
        out.push_fixed(|out| out.push_value(Ok(&self.value), || self.shape()))
    }

    #[inline]
    fn body(&self, _: &Exchange) -> Result<Body, CamelError> {
        Ok(match (&self.body, &self.value) {
            (Some(body), _) => body.clone(),
            (None, Value::Text(text)) => Body::Text(text.clone()),
            (None, other) => other.clone().into(),
        })
    }
}
