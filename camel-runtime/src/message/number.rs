//! Numbers that keep their width, so that a header is sent to a broker with the type that it came
//! with.

use std::fmt;

/// An integer with its width on the wire. Two are equal if their values are.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Integer {
    /// Signed, in 8 bits.
    I8(i8),
    /// Signed, in 16 bits.
    I16(i16),
    /// Signed, in 32 bits.
    I32(i32),
    /// Signed, in 64 bits.
    I64(i64),
    /// Unsigned, in 8 bits.
    U8(u8),
    /// Unsigned, in 16 bits.
    U16(u16),
    /// Unsigned, in 32 bits.
    U32(u32),
    /// Unsigned, in 64 bits.
    U64(u64),
}

impl Integer {
    /// The value, in a type that holds every width.
    #[must_use]
    #[inline]
    pub fn get(self) -> i128 {
        match self {
            Self::I8(value) => value.into(),
            Self::I16(value) => value.into(),
            Self::I32(value) => value.into(),
            Self::I64(value) => value.into(),
            Self::U8(value) => value.into(),
            Self::U16(value) => value.into(),
            Self::U32(value) => value.into(),
            Self::U64(value) => value.into(),
        }
    }
}

impl PartialEq for Integer {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl fmt::Display for Integer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Formatting 128 bits is several times slower.
        match i64::try_from(self.get()) {
            Ok(narrow) => narrow.fmt(f),
            Err(_) => self.get().fmt(f),
        }
    }
}

/// A floating-point number with its width on the wire. Two are equal if their values are.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Float {
    /// In 32 bits.
    F32(f32),
    /// In 64 bits.
    F64(f64),
}

impl Float {
    /// The value.
    #[must_use]
    pub fn get(self) -> f64 {
        match self {
            Self::F32(value) => value.into(),
            Self::F64(value) => value,
        }
    }
}

impl PartialEq for Float {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

/// The shortest decimal that reads back the same, with no exponent: `1.0`, `0.02`.
impl fmt::Display for Float {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::F32(value) => write!(f, "{value}")?,
            Self::F64(value) => write!(f, "{value}")?,
        }
        if self.get().fract() == 0.0 { f.write_str(".0") } else { Ok(()) }
    }
}
