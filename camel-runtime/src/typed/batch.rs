//! Typed bodies gathered into a `Vec`, by `aggregate` or `collect`.

use super::{BodyType, Witness};
use crate::steps::combine::Combine;
use crate::{Body, CamelError, Message};

#[derive(Clone, Copy)]
pub struct Values {
    /// Refuses a body of another type. That fails its own exchange, and not the whole batch.
    pub(crate) check: fn(&Body) -> Result<(), CamelError>,
    pub(crate) gather: fn(Vec<Message>) -> Result<Body, CamelError>,
}

pub fn gathered<T: BodyType + Clone>(_: Witness<T>) -> Option<Combine> {
    let values = Values { check: |body| body.value::<T>().map(drop), gather: gather::<T> };
    Some(if T::IS_TYPED { Combine::Values(values) } else { Combine::JsonArray })
}

fn gather<T: BodyType + Clone>(messages: Vec<Message>) -> Result<Body, CamelError> {
    let size = messages.iter().map(|message| message.body.loaded_len()).sum();
    let values = messages.into_iter().map(|mut message| message.body.take_value::<T>(false));
    Ok(T::batch_into_body(values.collect::<Result<_, _>>()?, size))
}
