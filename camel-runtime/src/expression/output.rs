//! The types that a user's function or constant may give as a value or a body.

use std::borrow::Cow;

use bytes::Bytes;

use crate::{Binary, Body, BodyStream, BoxError, CamelError, Json, Text, Value};

pub trait Output {
    /// The inner result is `Ok` for a value and `Err` for a body. Only the outer `Err` is a
    /// failure.
    fn into_output(self) -> Result<Result<Value, Body>, CamelError>;
}

macro_rules! outputs {
    ($side:ident: $($output:ty),+) => {$(
        impl Output for $output {
            #[inline]
            fn into_output(self) -> Result<Result<Value, Body>, CamelError> {
                Ok($side(self.into()))
            }
        }
    )+};
}

outputs!(Ok: Value, &str, String, &String, Cow<'_, str>, Text, &[u8], Vec<u8>, Bytes, Binary);
outputs!(Ok: bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64);
outputs!(Err: BodyStream, Json, serde_json::Value);

impl Output for &Vec<u8> {
    fn into_output(self) -> Result<Result<Value, Body>, CamelError> {
        self.as_slice().into_output()
    }
}

impl Output for Body {
    #[inline]
    fn into_output(mut self) -> Result<Result<Value, Body>, CamelError> {
        self.encode().map_err(|error| *error)?;
        Ok(Err(self))
    }
}

impl<T: Output> Output for Option<T> {
    #[inline]
    fn into_output(self) -> Result<Result<Value, Body>, CamelError> {
        self.map_or(Ok(Ok(Value::Null)), T::into_output)
    }
}

impl<T: Output, E: Into<BoxError>> Output for Result<T, E> {
    #[inline]
    fn into_output(self) -> Result<Result<Value, Body>, CamelError> {
        self.map_err(|error| CamelError::from_processor(error.into()))?.into_output()
    }
}
