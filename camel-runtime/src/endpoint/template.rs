use std::fmt;

use crate::expression::Expression;
use crate::setup::KeyShape;
use crate::{Body, CamelError, Exchange, Setting, Setup, Text, Value};

/// A part of a sink's address that may differ for each message: in a URI, text with `${..}`.
/// [`template!`](crate::template) makes one. It also converts from text, which is taken as it stands.
#[derive(Clone, Debug)]
pub struct Template(Vec<Piece>);

#[derive(Clone, Debug)]
pub enum Piece {
    Fixed(Setting<String>),
    /// A `${..}`: its text as written, and a function that builds its expression.
    Function(&'static str, fn() -> Box<dyn Expression>),
    /// The same for a path into a typed body, whose function has to capture the type.
    Field(&'static str, MakeField),
}

#[derive(Clone)]
pub struct MakeField(std::sync::Arc<dyn Fn() -> Box<dyn Expression> + Send + Sync>);

impl MakeField {
    pub fn new<E: Expression>(make: impl Fn() -> E + Send + Sync + 'static) -> Self {
        Self(std::sync::Arc::new(move || Box::new(make())))
    }
}

impl fmt::Debug for MakeField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

pub struct Filled(Vec<Result<String, Box<dyn Expression>>>);

impl Template {
    #[doc(hidden)]
    #[must_use]
    pub fn from_pieces(pieces: Vec<Piece>) -> Self {
        Self(pieces)
    }

    /// A template for each `${..}`, and for each piece of text between them.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn pieces(&self) -> impl Iterator<Item = Self> {
        self.0.iter().map(|piece| Self(vec![piece.clone()]))
    }

    /// Fills its placeholders, and prepares each `${..}`.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn resolve(&self, setup: &mut Setup) -> Result<Filled, CamelError> {
        let fill = |piece: &Piece| match piece {
            Piece::Fixed(text) => text.resolve_text(setup).map(Ok),
            Piece::Function(_, make) => {
                let mut function = make();
                function.prepare_key(setup);
                Ok(Err(function))
            }
            Piece::Field(_, make) => {
                let mut field = make.0();
                field.prepare_key(setup);
                Ok(Err(field))
            }
        };
        self.0.iter().map(fill).collect::<Result<_, _>>().map(Filled)
    }

    /// As [`Self::resolve`], for the name of a queue or topic of an endpoint with this scheme.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn resolve_address(
        &self,
        scheme: &str,
        setup: &mut Setup,
    ) -> Result<Filled, CamelError> {
        if let Some(Piece::Fixed(start)) = self.0.first() {
            start.resolve_address(scheme, setup)?;
        }
        self.resolve(setup)
    }
}

impl Filled {
    /// For [`Self::render`], where a value needs no escaping.
    #[allow(clippy::unnecessary_wraps)]
    pub fn verbatim(value: &str, text: &mut String) -> Result<(), CamelError> {
        text.push_str(value);
        Ok(())
    }

    /// The text, if it is the same for every message.
    pub fn fixed(&self) -> Option<String> {
        self.0.iter().map(|piece| piece.as_deref().ok()).collect()
    }

    /// The text before the first `${..}`.
    pub fn fixed_start(&self) -> String {
        self.0.iter().map_while(|piece| piece.as_deref().ok()).collect()
    }

    /// The text outside every `${..}`.
    pub fn fixed_parts(&self) -> String {
        self.0.iter().filter_map(|piece| piece.as_deref().ok()).collect()
    }

    /// The value, of any type, if the template is one `${..}` and no more.
    pub fn whole_value(&self, exchange: &Exchange) -> Result<Option<Value>, CamelError> {
        let [Err(function)] = self.0.as_slice() else { return Ok(None) };
        Ok(Some(function.value(exchange)?.into_owned()))
    }

    /// The text for this exchange. `append` adds the value of each `${..}`, escaping or checking
    /// it.
    pub fn render(
        &self,
        exchange: &Exchange,
        append: fn(&str, &mut String) -> Result<(), CamelError>,
    ) -> Result<String, CamelError> {
        let mut text = String::new();
        self.render_onto(exchange, append, &mut text)?;
        Ok(text)
    }

    /// As [`Self::render`], behind what `text` already holds.
    pub fn render_onto(
        &self,
        exchange: &Exchange,
        append: fn(&str, &mut String) -> Result<(), CamelError>,
        text: &mut String,
    ) -> Result<(), CamelError> {
        for piece in &self.0 {
            match piece {
                Ok(fixed) => text.push_str(fixed),
                Err(function) => append(&text_of(&**function, exchange)?, text)?,
            }
        }
        Ok(())
    }

    /// As [`Self::render`], but first loads a body that is a stream if the template reads the body.
    pub async fn render_loading(
        &self,
        exchange: &Exchange,
        append: fn(&str, &mut String) -> Result<(), CamelError>,
    ) -> Result<String, CamelError> {
        self.load_body(exchange).await?;
        self.render(exchange, append)
    }

    /// The text with its values as they are, or `None` if any `${..}` is missing or blank.
    pub async fn render_if_present(
        &self,
        exchange: &Exchange,
    ) -> Result<Option<String>, CamelError> {
        self.load_body(exchange).await?;
        for function in self.0.iter().filter_map(|piece| piece.as_ref().err()) {
            let value = function.value(exchange)?;
            if value.is_null() || value.displayed().trim().is_empty() {
                return Ok(None);
            }
        }
        self.render(exchange, Self::verbatim).map(Some)
    }

    /// Loads a body that is a stream, if the template reads the body.
    pub async fn load_body(&self, exchange: &Exchange) -> Result<(), CamelError> {
        let reads_body = |piece: &Result<_, Box<dyn Expression>>| {
            piece.as_ref().is_err_and(|function| function.shape().to_string().starts_with("${body"))
        };
        if self.0.iter().any(reads_body) {
            exchange.input.body.load().await?;
        }
        Ok(())
    }
}

/// The value of a `${..}` is made as a key is, so that one which is missing is an error. But a key is
/// made of a body's bytes as they came, and an address needs their text.
fn text_of(function: &dyn Expression, exchange: &Exchange) -> Result<Text, CamelError> {
    if matches!(exchange.input.body, Body::Bytes(_) | Body::Stream(_))
        && matches!(function.shape(), KeyShape::Body)
        && let Value::Bytes(bytes) = &*function.value(exchange)?
        && let Ok(text) = bytes.text()
        && !text.is_empty()
    {
        return Ok(text.into());
    }
    Ok(function.key(exchange)?.into_text())
}

impl<T: Into<Setting<String>>> From<T> for Template {
    fn from(text: T) -> Self {
        Self(vec![Piece::Fixed(text.into())])
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Fixed(text) => text.fmt(f),
            Piece::Function(written, _) | Piece::Field(written, _) => f.write_str(written),
        })
    }
}
