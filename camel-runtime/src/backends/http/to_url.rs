//! What the step `to_url` adds to an HTTP sink. Only generated code calls these methods.

use super::HttpSink;
use super::address::Address;
use super::base::Base;
use crate::endpoint::Template;
use crate::{BoxError, CamelError, Setting, Setup};

#[derive(Clone, Default)]
pub(super) struct UrlOptions {
    /// The start of the URL, unless the message gives it.
    base: Option<Setting<String>>,
    under: Vec<Setting<String>>,
    pub(super) method: Option<Template>,
    /// The parameters of the query that are left out if their values are missing.
    pub(super) optional: Vec<&'static str>,
    pub(super) whole_query: Option<Template>,
}

impl UrlOptions {
    pub(super) fn uri(&self, rest: &Template) -> String {
        let base = self.base.as_ref().map(ToString::to_string);
        format!("{}{rest}", base.unwrap_or_default())
    }

    pub(super) fn address(&self, rest: &Template, setup: &mut Setup) -> Result<Address, BoxError> {
        let mut bases = Vec::new();
        for base in &self.under {
            let parsed = Base::parse(&resolve_base(base, setup)?);
            bases.push(parsed.map_err(|problem| format!("for `{base}`: {problem}"))?);
        }
        let base = self.base.as_ref().map(|base| resolve_base(base, setup)).transpose()?;
        Address::under(base.as_deref(), rest, bases, setup)
    }
}

/// In a stub, a placeholder that is not set stands for its name, which then serves as the host.
fn resolve_base(base: &Setting<String>, setup: &Setup) -> Result<String, CamelError> {
    let text = base.resolve_text(setup)?;
    let written = base.to_string();
    let first = written.strip_prefix("{{").and_then(|rest| rest.split_once("}}"));
    let is_stand_in = first.is_some_and(|(name, _)| setup.property(name).is_none())
        && text.starts_with(first.unwrap_or_default().0)
        && !text.contains("://");
    Ok(if is_stand_in { format!("http://{text}") } else { text })
}

impl HttpSink {
    /// `rest` is what follows the base or, with no base, starts with the URL from the message.
    #[doc(hidden)]
    pub fn to_url(rest: impl Into<Template>) -> Self {
        Self::new(rest).with_url_options(|_| {})
    }

    #[doc(hidden)]
    #[must_use]
    pub fn base(self, base: Setting<String>) -> Self {
        self.with_url_options(|options| options.base = Some(base))
    }

    #[doc(hidden)]
    #[must_use]
    pub fn under(self, base: Setting<String>) -> Self {
        self.with_url_options(|options| options.under.push(base))
    }

    #[doc(hidden)]
    #[must_use]
    pub fn method_from(self, method: Template) -> Self {
        self.with_url_options(|options| options.method = Some(method))
    }

    #[doc(hidden)]
    #[must_use]
    pub fn optional(self, name: &'static str) -> Self {
        self.with_url_options(|options| options.optional.push(name))
    }

    #[doc(hidden)]
    #[must_use]
    pub fn whole_query(self, query: impl Into<Template>) -> Self {
        self.with_url_options(|options| options.whole_query = Some(query.into()))
    }

    fn with_url_options(mut self, change: impl FnOnce(&mut UrlOptions)) -> Self {
        change(self.url_options.get_or_insert_default());
        self
    }
}
