//! A body that is a Rust value. Only a typed stretch of a route holds one: see `typed/mod.rs`.

use std::any::{Any, type_name};
use std::fmt;
use std::mem::discriminant;
use std::sync::{Arc, OnceLock};

use serde::Serialize;

use super::{Body, Json, Value};
use crate::CamelError;
use crate::engine::task::catch_panic;

/// Clones share the value, so that a retry's copy of the message is cheap.
#[derive(Clone)]
pub struct TypedBody(Arc<dyn AnySlot>);

struct Slot<T> {
    /// `None` once a function has taken the value, until its result is stored.
    value: Option<T>,
    encoded: OnceLock<Body>,
    /// The length of the text that the value came from, or zero if it came from none. Limits on memory
    /// go by this where they can, because measuring the value costs as much as encoding it.
    size: usize,
}

trait AnySlot: Any + Send + Sync {
    fn cache(&self) -> &OnceLock<Body>;

    fn encode(&self) -> Result<Body, CamelError>;

    fn size(&self) -> usize;

    fn is_taken(&self) -> bool;

    fn type_name(&self) -> &'static str;
}

impl<T: Serialize + Send + Sync + 'static> AnySlot for Slot<T> {
    fn cache(&self) -> &OnceLock<Body> {
        &self.encoded
    }

    fn encode(&self) -> Result<Body, CamelError> {
        let value = self.value.as_ref().ok_or_else(|| {
            CamelError::InvalidMessage("a function that failed has taken the body's value".into())
        })?;
        // This can run outside any step, where nothing else would contain a panic in the user's
        // `Serialize`.
        catch_panic(|| {
            // Any JSON can be read as one of these, so as plain text "12" would come back as a number.
            if (value as &dyn Any).is::<serde_json::Value>() {
                return Json::serialize(value).map(Body::Json);
            }
            Body::encoding(value)
        })?
    }

    fn size(&self) -> usize {
        self.size
    }

    fn is_taken(&self) -> bool {
        self.value.is_none()
    }

    fn type_name(&self) -> &'static str {
        type_name::<T>()
    }
}

impl TypedBody {
    /// The value as a sink sees it. It is written at the first call, and kept.
    pub(crate) fn encoded(&self) -> Result<&Body, CamelError> {
        if let Some(encoded) = self.0.cache().get() {
            return Ok(encoded);
        }
        let encoded = self.0.encode()?;
        Ok(self.0.cache().get_or_init(|| encoded))
    }

    /// What the value counts as in a limit on memory.
    pub(crate) fn size(&self) -> usize {
        match self.0.size() {
            0 => self.encoded().map_or(0, Body::loaded_len),
            size => size,
        }
    }

    #[inline]
    pub(crate) fn get<T: 'static>(&self) -> Option<&T> {
        (&*self.0 as &dyn Any).downcast_ref::<Slot<T>>()?.value.as_ref()
    }

    /// The slot, if it is for a `T` and nothing else shares it.
    #[inline]
    fn own_slot<T: 'static>(&mut self) -> Option<&mut Slot<T>> {
        // The type is tested first, since the test for sharing takes an atomic write.
        (&*self.0 as &dyn Any).downcast_ref::<Slot<T>>()?;
        (Arc::get_mut(&mut self.0)? as &mut dyn Any).downcast_mut()
    }
}

impl Body {
    /// The JSON of `value`, except that a string becomes text, and `()` or `None` an empty body.
    pub(crate) fn encoding(value: &impl Serialize) -> Result<Self, CamelError> {
        let json = Json::serialize(value)?;
        let is_text_or_null = json.as_str().starts_with(['"', 'n']);
        Ok(if is_text_or_null { Value::from(json).into() } else { Self::Json(json) })
    }

    pub(crate) fn typed<T: Serialize + Send + Sync + 'static>(value: T, size: usize) -> Self {
        Self::Typed(TypedBody(Arc::new(Slot {
            value: Some(value),
            encoded: OnceLock::new(),
            size,
        })))
    }

    /// Gives the body a value that stands for it. The body stays as that value's encoded form.
    pub(crate) fn attach<T: Serialize + Send + Sync + 'static>(&mut self, value: T) {
        let size = self.loaded_len();
        let slot = Slot { value: Some(value), encoded: std::mem::take(self).into(), size };
        *self = Self::Typed(TypedBody(Arc::new(slot)));
    }

    /// The body itself or, if it is a value, its encoded form.
    #[inline]
    pub(crate) fn encoded(&self) -> Result<&Self, CamelError> {
        if let Self::Typed(value) = self { value.encoded() } else { Ok(self) }
    }

    /// Replaces a value with its encoded form. It does nothing to any other body.
    #[inline]
    pub(crate) fn encode(&mut self) -> Result<(), Box<CamelError>> {
        #[cold]
        fn encode_value(body: &mut Body) -> Result<(), Box<CamelError>> {
            *body = match &*body {
                // The value is about to be dropped, so nothing would read its cache.
                Body::Typed(TypedBody(slot))
                    if Arc::strong_count(slot) == 1 && slot.cache().get().is_none() =>
                {
                    slot.encode()?
                }
                shared => shared.encoded()?.clone(),
            };
            Ok(())
        }
        if matches!(self, Self::Typed(_)) { encode_value(self) } else { Ok(()) }
    }

    /// Whether a sink would get the same from both.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        let (Ok(ours), Ok(theirs)) = (self.encoded(), other.encoded()) else { return false };
        discriminant(ours) == discriminant(theirs) && ours.as_slice().ok() == theirs.as_slice().ok()
    }

    /// Empties a body whose value a function has taken and not given back.
    pub(crate) fn forget_taken_value(&mut self) {
        if matches!(self, Self::Typed(held) if held.0.is_taken()) {
            *self = Self::Empty;
        }
    }

    /// The length of the body's text, or zero for a value that has come from none.
    #[inline]
    pub(crate) fn known_size(&self) -> usize {
        if let Self::Typed(value) = self { value.0.size() } else { self.loaded_len() }
    }

    #[inline]
    pub(crate) fn holds<T: 'static>(&self) -> bool {
        matches!(self, Self::Typed(value) if value.get::<T>().is_some())
    }

    #[inline]
    pub(crate) fn value<T: 'static>(&self) -> Result<&T, CamelError> {
        let found = if let Self::Typed(value) = self { value.get() } else { None };
        found.ok_or_else(|| self.mismatch(type_name::<T>()))
    }

    /// Moves the value out. It is cloned if `must_stay`, or if another message shares it.
    #[inline]
    pub(crate) fn take_value<T: Clone + 'static>(
        &mut self,
        must_stay: bool,
    ) -> Result<T, CamelError> {
        if !must_stay
            && let Self::Typed(held) = self
            && let Some(value) = held.own_slot().and_then(|slot| slot.value.take())
        {
            return Ok(value);
        }
        self.value().cloned()
    }

    /// Makes `value` the body. `added` is the size of any other text that went into it.
    #[inline]
    pub(crate) fn put_value<T: Serialize + Send + Sync + 'static>(
        &mut self,
        value: T,
        added: usize,
    ) {
        let size = self.known_size();
        let size = if size == 0 { 0 } else { size.saturating_add(added) };
        if let Self::Typed(held) = self
            && let Some(slot) = held.own_slot()
        {
            *slot = Slot { value: Some(value), encoded: OnceLock::new(), size };
            return;
        }
        *self = Self::typed(value, size);
    }

    /// The compiler rules this out, except where it cannot see: in a shared error handler that
    /// continues, or a mock or stub that replies.
    #[cold]
    pub(crate) fn mismatch(&self, wanted: &str) -> CamelError {
        let found = match self {
            Self::Typed(value) => format!("a `{}`", value.0.type_name()),
            _ => "untyped".to_owned(),
        };
        let text = format!(
            "the body is {found} where a `{wanted}` is needed; the step that makes one was skipped, \
             or a handler or sink has replaced the body"
        );
        CamelError::InvalidMessage(text.into())
    }
}

impl PartialEq for TypedBody {
    fn eq(&self, other: &Self) -> bool {
        matches!((self.encoded(), other.encoded()), (Ok(ours), Ok(theirs)) if ours == theirs)
    }
}

impl fmt::Debug for TypedBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.type_name())
    }
}
