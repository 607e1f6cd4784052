//! Expressions and predicates, as the typed values that the macro builds from Simple.

pub(crate) mod compare;
pub(crate) mod date;
pub(crate) mod decimal;
pub(crate) mod exception;
pub(crate) mod fixed;
pub(crate) mod function;
pub(crate) mod headers;
pub(crate) mod json_template;
mod key;
pub(crate) mod lookup;
pub(crate) mod method;
mod output;
pub(crate) mod pattern;
pub(crate) mod predicate;
pub(crate) mod rendering;
pub(crate) mod template;

pub use key::Key;
pub use output::Output;
pub use predicate::Predicate;
pub use rendering::{Purpose, Rendering};

use std::borrow::Cow;

use crate::setup::KeyShape;
use crate::{Body, CamelError, Exchange, Setup, Value};

pub trait Expression: Send + Sync + 'static {
    /// Whether it only reads the exchange and runs no code of the user's, so that evaluating it
    /// twice cannot be noticed.
    #[inline]
    fn is_repeatable(&self) -> bool {
        false
    }

    fn prepare(&mut self, _setup: &mut Setup) {}

    /// Describes the expression, for errors and for comparing keys. Call it only after `prepare`.
    fn shape(&self) -> KeyShape;

    /// The value, if it is the same for every exchange.
    #[inline]
    fn fixed(&self) -> Option<&Value> {
        None
    }

    /// What `value` gives, for an expression that only ever borrows it and cannot fail.
    #[inline(always)]
    fn borrowed<'a>(&'a self, _: &'a Exchange) -> Option<&'a Value> {
        self.fixed()
    }

    /// Whether it is `ticket()`.
    #[inline]
    fn is_ticket(&self) -> bool {
        false
    }

    fn value<'a>(&'a self, exchange: &'a Exchange) -> Result<Cow<'a, Value>, CamelError>;

    /// The result as a body. It differs from `value` for XML and streams, which no `Value` can
    /// hold.
    #[inline]
    fn body(&self, exchange: &Exchange) -> Result<Body, CamelError> {
        Ok(self.value(exchange)?.into_owned().into())
    }

    #[inline]
    fn render(&self, exchange: &Exchange, out: &mut Rendering) -> Result<(), CamelError> {
        out.push_value(self.value(exchange).as_deref(), || self.shape())
    }

    /// The result as a key. A missing or empty value is an error.
    #[inline(always)]
    fn key(&self, exchange: &Exchange) -> Result<Key, CamelError> {
        self.key_for(Purpose::Key, exchange)
    }

    /// The result as a key that two different messages must not share. A value with nothing in it,
    /// such as `[null]`, is an error too.
    #[inline(always)]
    fn unique_key(&self, exchange: &Exchange) -> Result<Key, CamelError> {
        self.key_for(Purpose::UniqueKey, exchange)
    }

    #[inline(always)]
    fn key_for(&self, purpose: Purpose, exchange: &Exchange) -> Result<Key, CamelError> {
        match &*self.value(exchange)? {
            Value::Text(text)
                if text.as_bytes().first().is_some_and(|first| *first > b' ')
                    && !key::is_repaired(text) =>
            {
                Ok(Key::Text(text.clone()))
            }
            other => key_of(other, purpose, self),
        }
    }

    /// As `prepare`, for an expression that is used as a key. A constant that is missing is a
    /// fault.
    fn prepare_key(&mut self, setup: &mut Setup) {
        self.prepare(setup);
    }
}

/// The key for `value`, which `expression` has given.
#[inline]
fn key_of<E: Expression + ?Sized>(
    value: &Value,
    purpose: Purpose,
    expression: &E,
) -> Result<Key, CamelError> {
    let mut out = Rendering::new(purpose);
    out.push_value(Ok(value), || expression.shape())?;
    if out.is_all_fixed() && !out.is_empty() && expression.fixed().is_none() {
        let problem = "empty: it holds only nulls, blanks, and empty arrays or objects";
        return Err(key::unusable_key(&expression.shape(), problem));
    }
    out.into_key(|| expression.shape())
}

/// Implements a trait for tuples of 1 to 12 items. The macro nests longer lists.
macro_rules! for_tuples {
    ($implement:ident) => {
        $crate::expression::for_tuples!(@next $implement [] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
    };
    (@next $implement:ident [$($done:tt)*] $item:ident $index:tt $($rest:tt)*) => {
        $implement!($($done)* $item $index);
        $crate::expression::for_tuples!(@next $implement [$($done)* $item $index] $($rest)*);
    };
    (@next $implement:ident [$($done:tt)*]) => {};
}
pub(crate) use for_tuples;
