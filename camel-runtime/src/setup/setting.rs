use std::any::Any;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use super::{Resources, Setup};
use crate::CamelError;
use crate::endpoint::mistakes;

/// A part of an endpoint's address or options: a value, or in a URI or a
/// [`template!`](crate::template), text with `{{placeholders}}`.
///
/// It displays the placeholders, never their values.
#[derive(Clone, Debug)]
pub struct Setting<T>(Form<T>);

#[derive(Clone, Debug)]
enum Form<T> {
    Value(T),
    Parts(&'static [UriPart]),
}

#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum UriPart {
    Text(&'static str),
    Placeholder { name: &'static str, default: Option<&'static str> },
}

impl<T> Setting<T> {
    #[doc(hidden)]
    #[must_use]
    pub const fn from_parts(parts: &'static [UriPart]) -> Self {
        Self(Form::Parts(parts))
    }
}

impl<T: Clone> Setting<T> {
    /// The value, unless it has placeholders.
    #[must_use]
    pub fn literal(&self) -> Option<&T> {
        if let Form::Value(value) = &self.0 { Some(value) } else { None }
    }

    /// The value, with its placeholders filled.
    ///
    /// # Errors
    /// If a property is not set, or the result is not a `T`.
    pub fn resolve(&self, setup: &Setup) -> Result<T, CamelError>
    where
        T: FromStr<Err: fmt::Display>,
    {
        self.resolve_with(setup, str::parse)
    }

    /// As [`resolve`](Self::resolve), but it refuses text or a path that was given to a builder
    /// with `${..}` or `{{..}}` in it. The value of a placeholder may hold anything.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn resolve_text(&self, setup: &Setup) -> Result<T, CamelError>
    where
        T: Any + FromStr<Err: fmt::Display>,
    {
        if let Some(text) = self.literal().and_then(as_text) {
            mistakes::refuse_markup(text)?;
        }
        self.resolve(setup)
    }

    /// As [`resolve_text`](Self::resolve_text), for what follows `scheme` in a URI. It also
    /// refuses a placeholder whose value starts with that scheme.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn resolve_address(&self, scheme: &str, setup: &Setup) -> Result<T, CamelError>
    where
        T: Any + FromStr<Err: fmt::Display>,
    {
        let address = self.resolve_text(setup)?;
        if let (Form::Parts([UriPart::Placeholder { name, .. }, ..]), Some(text)) =
            (&self.0, as_text(&address))
        {
            mistakes::refuse_scheme(scheme, name, text)?;
        }
        Ok(address)
    }

    fn resolve_with<E: fmt::Display>(
        &self,
        setup: &Setup,
        parse: fn(&str) -> Result<T, E>,
    ) -> Result<T, CamelError> {
        let parts = match &self.0 {
            Form::Value(value) => return Ok(value.clone()),
            Form::Parts(parts) => *parts,
        };
        let fill = |part: &UriPart| match *part {
            UriPart::Text(text) => Ok(text.to_owned()),
            UriPart::Placeholder { name, default } => setup
                .property(name)
                .or(default.map(str::to_owned))
                .or_else(|| setup.stand_in_for(name))
                .ok_or_else(|| CamelError::configuration(Resources::missing_property(name))),
        };
        let text: String = parts.iter().map(fill).collect::<Result<_, _>>()?;
        parse(&text).map_err(|error| {
            CamelError::configuration(format!(
                "the value of `{}` is not valid here: {error}",
                Setting::<u8>::from_parts(parts)
            ))
        })
    }
}

impl Setting<Duration> {
    /// As [`resolve`](Self::resolve), for text such as `30s`.
    ///
    /// # Errors
    /// If a property is not set, the result is not a duration, or it is longer than ten years.
    pub fn resolve_duration(&self, setup: &Setup) -> Result<Duration, CamelError> {
        const UNITS: [(&str, u64); 5] =
            [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];
        let duration = self.resolve_with(setup, |text| {
            in_units(text, &UNITS)
                .map(Duration::from_millis)
                .ok_or("expected a duration such as 250ms or 30s")
        })?;
        if duration > Duration::from_hours(10 * 366 * 24) {
            return Err(CamelError::configuration(
                "a duration in an endpoint is at most ten years",
            ));
        }
        Ok(duration)
    }
}

impl Setting<usize> {
    /// As [`resolve`](Self::resolve), for text such as `256KiB`.
    ///
    /// # Errors
    /// If a property is not set, or the result is not a size.
    pub fn resolve_size(&self, setup: &Setup) -> Result<usize, CamelError> {
        const UNITS: [(&str, u64); 4] =
            [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10), ("B", 1)];
        self.resolve_with(setup, |text| {
            let size = in_units(text, &UNITS).and_then(|size| size.try_into().ok());
            size.filter(|size| *size > 0).ok_or("expected a size such as 256KiB")
        })
    }
}

impl Setting<PathBuf> {
    /// The path as it was written, placeholders and all.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn shown(&self) -> String {
        match &self.0 {
            Form::Value(path) => path.display().to_string(),
            Form::Parts(parts) => Setting::<u8>::from_parts(parts).to_string(),
        }
    }
}

fn as_text<T: Any>(value: &T) -> Option<&str> {
    let value: &dyn Any = value;
    let text = value.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| value.downcast_ref::<PathBuf>()?.to_str())
}

/// Parses text such as `1h30m` by the macro's rule: units go from large to small, once each.
fn in_units(mut text: &str, mut units: &[(&str, u64)]) -> Option<u64> {
    let mut total = 0_u64;
    loop {
        let (digits, rest) =
            text.split_at(text.find(|character: char| !character.is_ascii_digit())?);
        let (unit, rest) = rest.split_at(
            rest.find(|character: char| character.is_ascii_digit()).unwrap_or(rest.len()),
        );
        let place = units.iter().position(|(name, _)| *name == unit)?;
        total = total.checked_add(digits.parse::<u64>().ok()?.checked_mul(units[place].1)?)?;
        if rest.is_empty() {
            return Some(total);
        }
        text = rest;
        units = &units[place + 1..];
    }
}

macro_rules! path_from {
    ($($source:ty),+) => {$(
        impl From<$source> for Setting<PathBuf> {
            fn from(path: $source) -> Self {
                PathBuf::from(path).into()
            }
        }
    )+};
}
path_from!(&str, String, &String, &Path, &PathBuf);

impl<T> From<T> for Setting<T> {
    fn from(value: T) -> Self {
        Self(Form::Value(value))
    }
}

impl From<&str> for Setting<String> {
    fn from(value: &str) -> Self {
        value.to_owned().into()
    }
}

impl From<&String> for Setting<String> {
    fn from(value: &String) -> Self {
        value.clone().into()
    }
}

impl<T: fmt::Display> fmt::Display for Setting<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Value(value) => value.fmt(f),
            Form::Parts(parts) => parts.iter().try_for_each(|part| match part {
                UriPart::Text(text) => f.write_str(text),
                UriPart::Placeholder { name, .. } => write!(f, "{{{{{name}}}}}"),
            }),
        }
    }
}
