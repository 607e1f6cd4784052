//! The query of a request.

use reqwest::Url;

use super::to_url::UrlOptions;
use crate::backend::Filled;
use crate::endpoint::Template;
use crate::{CamelError, Exchange, Setup};

pub(super) struct Query {
    parameters: Vec<Parameter>,
    /// A whole query from the message, which is already escaped.
    whole: Option<Filled>,
}

struct Parameter {
    name: String,
    value: Filled,
    is_optional: bool,
}

impl Query {
    pub(super) fn resolve(
        parameters: &[(String, Template)],
        options: Option<&UrlOptions>,
        setup: &mut Setup,
    ) -> Result<Self, CamelError> {
        let resolve = |(name, value): &(String, Template)| {
            let is_optional = options.is_some_and(|it| it.optional.contains(&name.as_str()));
            Ok(Parameter { name: name.clone(), value: value.resolve(setup)?, is_optional })
        };
        let parameters = parameters.iter().map(resolve).collect::<Result<_, CamelError>>()?;
        let whole = options.and_then(|options| options.whole_query.as_ref());
        Ok(Self { parameters, whole: whole.map(|whole| whole.resolve(setup)).transpose()? })
    }

    /// The route's parameters come last. They replace any of the same name that the message has given,
    /// in its URL or its query, since a server may take the first.
    pub(super) async fn add_to(
        &self,
        url: &mut Url,
        exchange: &Exchange,
    ) -> Result<(), CamelError> {
        let whole = match &self.whole {
            Some(whole) => whole.render_if_present(exchange).await?,
            None => None,
        };
        if whole.is_some() || (url.query().is_some() && !self.parameters.is_empty()) {
            // `set_query` would drop these, and so change a name after it has been compared.
            let whole = whole.map(|it| it.trim_start_matches('?').replace(['\t', '\n', '\r'], ""));
            let pairs =
                url.query().into_iter().chain(whole.as_deref()).flat_map(|it| it.split('&'));
            let kept = pairs.filter(|pair| !self.replaces(pair)).collect::<Vec<_>>().join("&");
            url.set_query(Some(kept.as_str()).filter(|kept| !kept.is_empty()));
        }
        for Parameter { name, value, is_optional } in &self.parameters {
            let value = if *is_optional {
                value.render_if_present(exchange).await?
            } else {
                Some(value.render_loading(exchange, Filled::verbatim).await?)
            };
            if let Some(value) = value {
                url.query_pairs_mut().append_pair(name, &value);
            }
        }
        Ok(())
    }

    /// Some servers take no notice of the case of a name.
    fn replaces(&self, pair: &str) -> bool {
        form_urlencoded::parse(pair.as_bytes()).next().is_some_and(|(name, _)| {
            self.parameters.iter().any(|own| own.name.eq_ignore_ascii_case(&name))
        })
    }
}
