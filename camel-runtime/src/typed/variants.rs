//! A predicate that compares an enum with text, such as `${body.status} == 'paid'`. The compiler
//! cannot see how serde spells the variants, so `start()` checks the text.

use serde::de::DeserializeOwned;

use super::names::{self, Names};
use super::{BodyType, Witness, witness};
use crate::expression::Predicate;
use crate::setup::listing;
use crate::{CamelError, Exchange, Setup};

pub fn root_of<T: BodyType, Fields: 'static>(
    _: Witness<T>,
    _: Witness<Fields>,
) -> Witness<T::Root<Fields>> {
    witness()
}

/// The type at the end of a path. The closure never runs.
pub fn type_at<T, Field>(_: Witness<T>, _: fn(&T) -> Option<&Field>) -> Witness<Field> {
    witness()
}

#[allow(clippy::unused_self, reason = "method lookup goes by it")]
impl<T: DeserializeOwned> Witness<T> {
    pub fn camel_variants(self) -> Names {
        names::of_variants::<T>()
    }
}

/// `test` compares a field that has these `variants`, if it is an enum, with each of `texts`.
pub fn among<P: Predicate>(test: P, variants: Names, texts: Names) -> Among<P> {
    Among { test, variants, texts }
}

pub struct Among<P> {
    test: P,
    variants: Names,
    texts: Names,
}

impl<P: Predicate> Predicate for Among<P> {
    fn prepare(&mut self, setup: &mut Setup) {
        self.test.prepare(setup);
        // A variant with data is written as an object, and a missing one as nothing.
        let is_a_name = |text: &&&str| text.starts_with(char::is_alphabetic);
        let unknown =
            self.texts.iter().filter(is_a_name).find(|text| !self.variants.contains(text));
        if let Some(unknown) = unknown.filter(|_| !self.variants.is_empty()) {
            setup.fault(format_args!(
                "the field is never `{unknown}`, since serde spells its variants {}; write one of those, or use a closure",
                listing(self.variants)
            ));
        }
    }

    #[inline]
    fn matches(&self, exchange: &Exchange) -> Result<bool, CamelError> {
        self.test.matches(exchange)
    }
}
