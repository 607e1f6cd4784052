//! `map_body`: the body as the user's own type, through serde.

use std::future::{Ready, ready};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Body, BoxError, CamelError, Exchange, Json};

/// Reads the body as JSON for the function's argument, and makes its result the body. The function
/// may be async, and may return a `Result`, whose `Err` fails the exchange.
///
/// ```
/// # camel_runtime::doc_route! { "[1, 2]" => "3",
/// .map_body(|numbers: Vec<u32>| numbers.iter().sum::<u32>())
/// # }
/// ```
pub fn map_body<F: Send + Sync + 'static>(function: F) -> F {
    function
}

/// # Errors
/// If the body is not JSON for a `T`. The error names the field and the position.
pub fn read_body<T: DeserializeOwned>(exchange: &Exchange) -> Result<T, CamelError> {
    let body = &exchange.input.body;
    let bytes = if matches!(body, Body::Empty) { b"null" } else { body.as_slice()? };
    // Tracking the path is slower, so it is done only to explain an error.
    serde_json::from_slice(bytes).or_else(|error| {
        // `split` and `map_body` turn a JSON string into a text body with no quotes, so a text body
        // is also tried as a JSON string.
        if let Body::Text(text) = body
            && let Ok(value) = T::deserialize(serde_json::Value::from(text.as_str()))
        {
            return Ok(value);
        }
        let tracked = serde_path_to_error::deserialize::<_, T>(
            &mut serde_json::Deserializer::from_slice(bytes),
        );
        let path = tracked
            .err()
            .map(|error| error.path().to_string())
            .filter(|path| path != "." && path != "?");
        let place = path.map(|path| format!(" at `{path}`")).unwrap_or_default();
        Err(CamelError::InvalidMessage(
            format!("the body cannot be read as {}{place}: {error}", std::any::type_name::<T>())
                .into(),
        ))
    })
}

/// Wraps what the function returned, so that method lookup can pick a conversion by its type.
///
/// Rust tries the receivers `Checked<T>`, `&Checked<T>` and `&mut Checked<T>` in that order, so the
/// most specific conversion is implemented on the first. `camel_await` tells a future from a value,
/// and `camel_body` tells a `Result` from a value.
pub struct Checked<T>(pub std::cell::Cell<Option<T>>);

pub fn mapped<T>(value: T) -> Checked<T> {
    Checked(Some(value).into())
}

#[allow(clippy::missing_errors_doc)]
pub mod convert {
    use super::{Body, BoxError, CamelError, Checked, Json, Ready, Serialize, ready};

    pub trait Awaited<F> {
        fn camel_await(self) -> F;
    }

    pub trait AtOnce<T> {
        fn camel_await(self) -> Ready<T>;
    }

    pub trait Fallible {
        fn camel_body(self) -> Result<Body, BoxError>;
    }

    pub trait Infallible {
        fn camel_body(self) -> Result<Body, BoxError>;
    }

    impl<T> Checked<T> {
        fn take(&self) -> T {
            self.0.take().expect("generated code takes the value once")
        }
    }

    impl<F: Future> Awaited<F> for Checked<F> {
        fn camel_await(self) -> F {
            self.take()
        }
    }

    impl<T> AtOnce<T> for &Checked<T> {
        fn camel_await(self) -> Ready<T> {
            ready(self.take())
        }
    }

    impl<T: Serialize, E: Into<BoxError>> Fallible for Checked<Result<T, E>> {
        fn camel_body(self) -> Result<Body, BoxError> {
            Ok(to_body(&self.take().map_err(Into::into)?)?)
        }
    }

    /// An `Err` that is not an `Error` is a failure too. Its JSON becomes the error's text.
    impl<T: Serialize, E: Serialize> Fallible for &Checked<Result<T, E>> {
        fn camel_body(self) -> Result<Body, BoxError> {
            match self.take() {
                Ok(value) => Ok(to_body(&value)?),
                Err(error) => Err(describe(&error).into()),
            }
        }
    }

    impl<T: Serialize> Infallible for &mut Checked<T> {
        fn camel_body(self) -> Result<Body, BoxError> {
            Ok(to_body(&self.take())?)
        }
    }

    fn describe<E: Serialize>(error: &E) -> String {
        let shown = serde_json::to_string(error)
            .unwrap_or_else(|_| format!("a value of type {}", std::any::type_name::<E>()));
        format!("the function returned an error: {shown}")
    }

    /// A string becomes text, and `()` or `None` an empty body.
    fn to_body(value: &impl Serialize) -> Result<Body, CamelError> {
        let json: Json = Json::serialize(value)?;
        Ok(if json.as_str().starts_with(['"', 'n']) {
            crate::Value::from(json).into()
        } else {
            Body::Json(json)
        })
    }
}
