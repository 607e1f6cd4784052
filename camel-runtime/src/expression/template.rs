//! A template is a tuple of its parts.

use std::borrow::Cow;

use super::key::unusable_key;
use super::{Expression, Key, Purpose, Rendering, for_tuples};
use crate::setup::KeyShape;
use crate::{Body, CamelError, Exchange, Setup, Value};

macro_rules! template {
    ($($part:ident $index:tt)+) => {
        impl<$($part: Expression),+> Expression for ($($part,)+) {
            #[inline]
            fn is_repeatable(&self) -> bool {
                true $(&& self.$index.is_repeatable())+
            }

            fn prepare(&mut self, setup: &mut Setup) {
                $(self.$index.prepare(setup);)+
            }

            fn prepare_key(&mut self, setup: &mut Setup) {
                $(self.$index.prepare_key(setup);)+
            }

            fn shape(&self) -> KeyShape {
                joined(&[$(self.$index.shape()),+])
            }

            #[inline]
            fn value<'a>(&'a self, exchange: &'a Exchange) -> Result<Cow<'a, Value>, CamelError> {
                let mut out = Rendering::new(Purpose::Text);
                self.render(exchange, &mut out)?;
                Ok(Cow::Owned(Value::Text(out.into_text()?)))
            }

            #[inline]
            fn body(&self, exchange: &Exchange) -> Result<Body, CamelError> {
                let mut out = Rendering::new(Purpose::Text);
                self.render(exchange, &mut out)?;
                Ok(Body::Text(out.into_text()?))
            }

            #[inline(always)]
            fn render(&self, exchange: &Exchange, out: &mut Rendering) -> Result<(), CamelError> {
                $(self.$index.render(exchange, out)?;)+
                Ok(())
            }

            #[inline]
            fn key_for(&self, purpose: Purpose, exchange: &Exchange) -> Result<Key, CamelError> {
                let mut out = Rendering::new(purpose);
                self.render(exchange, &mut out)?;
                // A key such as `order-${header.id}` with an empty id would make all such messages
                // duplicates.
                if out.is_all_fixed() && !matches!(self.shape(), KeyShape::Constant(_)) {
                    return Err(unusable_key(&self.shape(), "empty but for its fixed text"));
                }
                out.into_key(|| self.shape())
            }
        }
    };
}
for_tuples!(template);

fn joined(parts: &[KeyShape]) -> KeyShape {
    let text = parts.iter().map(ToString::to_string).collect();
    if parts.iter().all(|part| matches!(part, KeyShape::Constant(_))) {
        KeyShape::Constant(text)
    } else {
        KeyShape::Computed(text)
    }
}

/// The text between two `${..}`.
pub struct Verbatim(pub &'static str);

impl Expression for Verbatim {
    #[inline]
    fn is_repeatable(&self) -> bool {
        true
    }

    fn shape(&self) -> KeyShape {
        KeyShape::Constant(self.0.to_owned())
    }

    #[inline]
    fn value<'a>(&'a self, _: &'a Exchange) -> Result<Cow<'a, Value>, CamelError> {
        Ok(Cow::Owned(Value::Text(crate::Text::from_static(self.0))))
    }

    #[inline(always)]
    fn render(&self, _: &Exchange, out: &mut Rendering) -> Result<(), CamelError> {
        out.push_fixed(|out| out.push_text(self.0));
        Ok(())
    }
}
