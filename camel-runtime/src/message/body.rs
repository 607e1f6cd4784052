use std::borrow::Cow;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Binary, BodyStream, Json, Label, Mark, Text, TypedBody, Value, json, media_type};
use crate::CamelError;

/// The payload of a message. Cloning it never copies the payload.
///
/// Its layout in memory may change, whatever its `repr`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
// The tag takes a whole word. With a one-byte tag, a move copies unaligned pieces, which is slower.
#[repr(u64)]
pub enum Body {
    /// No body. In Simple it is `null`.
    #[default]
    Empty,
    /// Bytes of any kind.
    Bytes(Binary),
    /// Text.
    Text(Text),
    /// Text that is known to be XML.
    Xml(Text),
    /// Valid JSON. Numbers and booleans become this.
    Json(Json),
    /// Bytes that are read when they are needed.
    Stream(BodyStream),
    /// A Rust value, between `body_as` and the next step that needs the body encoded. A function
    /// over `&Exchange` can meet it there, and the methods of `Body` read it as that encoded form.
    #[doc(hidden)]
    Typed(TypedBody),
}

impl Body {
    /// The JSON form of `value`.
    ///
    /// # Errors
    /// If `value` has none, such as a map whose keys are not strings.
    pub fn from_json<T: Serialize + ?Sized>(value: &T) -> Result<Self, CamelError> {
        Json::serialize(value).map(Self::Json)
    }

    /// What the body is, as the header `Content-Type` would say it. It comes from the source or the
    /// step that made the body, and is `None` for an empty body and for bytes that nothing has declared.
    ///
    /// ```
    /// use camel_runtime::Body;
    ///
    /// assert_eq!(Body::from_json(&[1, 2])?.media_type(), Some("application/json"));
    /// assert_eq!(Body::from("hello").media_type(), Some("text/plain; charset=utf-8"));
    /// assert_eq!(Body::from(&[1, 2]).media_type(), None);
    /// # Ok::<(), camel_runtime::CamelError>(())
    /// ```
    #[must_use]
    pub fn media_type(&self) -> Option<&str> {
        match self {
            Self::Empty => None,
            Self::Bytes(_) | Self::Stream(_) => self.label().map(Label::media_type),
            Self::Text(text) => {
                Some(text.mark().and_then(Mark::media_type).unwrap_or(media_type::TEXT))
            }
            Self::Xml(_) => Some(media_type::XML),
            Self::Json(_) => Some(media_type::JSON),
            Self::Typed(value) => value.encoded().ok()?.media_type(),
        }
    }

    /// What has been declared about a body of bytes.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    #[must_use]
    pub(crate) fn label(&self) -> Option<&Label> {
        match self {
            Self::Bytes(bytes) => bytes.label(),
            Self::Stream(stream) => stream.label(),
            _ => None,
        }
    }

    /// The body with this label. Only bytes and streams take one.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    #[must_use]
    #[allow(dead_code, reason = "it is for back ends, and formats that are features")]
    pub(crate) fn labelled(self, label: Option<Label>) -> Self {
        match self {
            Self::Bytes(bytes) => Self::Bytes(bytes.labelled(label)),
            Self::Stream(stream) => Self::Stream(stream.labelled(label)),
            other => other,
        }
    }

    /// The body's bytes as they are: not copied, converted or unpacked.
    ///
    /// # Errors
    /// If it is a stream that has not been [loaded](Self::load).
    pub fn to_bytes(&self) -> Result<Bytes, CamelError> {
        Ok(match self {
            Self::Empty => Bytes::new(),
            Self::Bytes(bytes) => bytes.to_bytes(),
            Self::Text(text) | Self::Xml(text) => Bytes::from_owner(text.clone()),
            Self::Json(json) => Bytes::from_owner(json.clone()),
            Self::Stream(stream) => stream.bytes()?.to_bytes(),
            Self::Typed(value) => value.encoded()?.to_bytes()?,
        })
    }

    /// Reads the body, of any kind, as JSON for a `T`.
    ///
    /// # Errors
    /// If it is not JSON of that shape, or is a stream that has not been [loaded](Self::load).
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, CamelError> {
        json::deserialize(self.json_bytes()?)
    }

    /// Reads a stream into memory, up to its limit. It does nothing to any other kind of body.
    ///
    /// # Errors
    /// As [`BodyStream::load`].
    #[inline]
    pub async fn load(&self) -> Result<(), CamelError> {
        if let Self::Stream(stream) = self {
            // Boxed to keep the future small for every other body.
            Box::pin(stream.load()).await?;
        }
        Ok(())
    }

    /// Its bytes. A stream must have been loaded.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn as_slice(&self) -> Result<&[u8], CamelError> {
        Ok(match self {
            Self::Empty => &[],
            Self::Bytes(bytes) => bytes,
            Self::Text(text) | Self::Xml(text) => text.as_bytes(),
            Self::Json(json) => json.as_str().as_bytes(),
            Self::Stream(stream) => stream.bytes()?,
            Self::Typed(value) => value.encoded()?.as_slice()?,
        })
    }

    /// How many bytes of the body are in memory: zero for a stream that has not been loaded.
    #[inline]
    pub(crate) fn loaded_len(&self) -> usize {
        match self {
            Self::Typed(value) => value.size(),
            other => other.as_slice().map_or(0, <[u8]>::len),
        }
    }

    /// The body as JSON text. JSON is unchanged, an empty body is `null`, and any other is a
    /// string.
    #[inline]
    pub(crate) fn to_json_text(&self) -> Result<Cow<'_, str>, CamelError> {
        Ok(match self.encoded()? {
            Self::Json(json) => json.as_str().into(),
            Self::Empty => "null".into(),
            text => serde_json::Value::from(text.to_text()?).to_string().into(),
        })
    }

    #[inline]
    pub(crate) fn to_value(&self) -> Result<Value, CamelError> {
        Ok(match self {
            Self::Empty => Value::Null,
            Self::Bytes(bytes) => Value::Bytes(bytes.clone()),
            Self::Text(text) | Self::Xml(text) => Value::Text(text.clone()),
            Self::Json(json) => json.clone().into(),
            Self::Stream(stream) => Value::Bytes(stream.bytes()?.clone()),
            Self::Typed(value) => value.encoded()?.to_value()?,
        })
    }
}

impl From<Value> for Body {
    #[inline]
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Empty,
            Value::Text(text) => Self::Text(text),
            Value::Bytes(bytes) => Self::Bytes(bytes),
            Value::Json(json) => Self::Json(json),
            scalar => {
                // NaN and the infinities have no JSON form.
                let text = scalar.to_string();
                text.parse().map_or_else(|_| text.into(), Self::Json)
            }
        }
    }
}

macro_rules! body_from_value {
    ($($source:ty),+) => {$(
        impl From<$source> for Body {
            #[inline]
            fn from(value: $source) -> Self {
                Value::from(value).into()
            }
        }
    )+};
}

body_from_value!(&str, String, &String, Cow<'_, str>, Text, &[u8], Vec<u8>, Bytes, Binary);
body_from_value!(bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64);

impl<const N: usize> From<&[u8; N]> for Body {
    fn from(bytes: &[u8; N]) -> Self {
        bytes.as_slice().into()
    }
}

impl From<Json> for Body {
    fn from(json: Json) -> Self {
        Self::Json(json)
    }
}

impl From<serde_json::Value> for Body {
    fn from(value: serde_json::Value) -> Self {
        Self::Json(value.into())
    }
}

impl From<BodyStream> for Body {
    fn from(stream: BodyStream) -> Self {
        Self::Stream(stream)
    }
}
