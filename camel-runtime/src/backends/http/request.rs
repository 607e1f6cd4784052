//! The request that a sink makes of a message.

use std::time::Duration;

use ::http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use ::http::{HeaderName, Method};
use reqwest::Request;

use super::address::{Address, check_length};
use super::query::Query;
use super::{HttpMethod, headers};
use crate::backend::content_headers::type_to_send;
use crate::backend::{Filled, SentHeaders, quoted};
use crate::{Body, CamelError, Exchange};

pub(super) enum MethodChoice {
    /// `POST`, or `GET` with no body.
    ByBody,
    Fixed(Method),
    FromMessage(Filled),
}

pub(super) struct Plan {
    pub(super) address: Address,
    pub(super) method: MethodChoice,
    pub(super) timeout: Duration,
    pub(super) query: Query,
    pub(super) headers: Vec<(HeaderName, Filled)>,
    pub(super) sent: SentHeaders,
}

impl Plan {
    pub(super) async fn request(&self, exchange: &Exchange) -> Result<Request, CamelError> {
        let method = self.method(exchange).await?;
        let has_body = !matches!(method, Method::GET | Method::HEAD);
        let body = if has_body { &exchange.input.body } else { &Body::Empty };
        body.load().await?;
        let bytes = body.to_bytes()?;

        let own = headers::of_request(&exchange.input, body, &self.sent);
        let mut all = headers::to_send(&own, body, exchange.is_dead_letter())?;
        // Any `Accept-Encoding` came from an earlier request's client, and may name a coding that we
        // cannot unpack.
        all.remove(ACCEPT_ENCODING);
        // The client gives no length for an empty body, and some servers then answer 411.
        if bytes.is_empty() && matches!(method, Method::POST | Method::PUT | Method::PATCH) {
            all.insert(CONTENT_LENGTH, 0.into());
        }
        for (name, value) in &self.headers {
            let value = value.render_loading(exchange, Filled::verbatim).await?;
            let mut value = headers::header_value(name.as_str(), value.as_bytes())?;
            value.set_sensitive(true);
            all.try_insert(name, value)
                .map_err(|error| CamelError::LimitExceeded(error.to_string().into()))?;
        }
        // An option may have set an encoding since the type was chosen.
        if let Some(right) = type_to_send(body, all.contains_key(CONTENT_ENCODING))
            && let Some(declared) = all.get_mut(CONTENT_TYPE)
            && body.media_type().is_some_and(|own| *declared == own && own != right)
        {
            *declared = headers::header_value("content-type", right.as_bytes())?;
        }

        let mut url = self.address.url(exchange).await?;
        if self.address.is_trusted(&url) {
            self.query.add_to(&mut url, exchange).await?;
        } else {
            headers::keep_harmless(&mut all);
        }
        check_length(url.as_str())?;

        let mut request = Request::new(method, url);
        *request.headers_mut() = all;
        *request.body_mut() = has_body.then(|| bytes.into());
        Ok(request)
    }

    async fn method(&self, exchange: &Exchange) -> Result<Method, CamelError> {
        match &self.method {
            MethodChoice::Fixed(method) => Ok(method.clone()),
            MethodChoice::ByBody if matches!(exchange.input.body, Body::Empty) => Ok(Method::GET),
            MethodChoice::ByBody => Ok(Method::POST),
            MethodChoice::FromMessage(name) => {
                let name = name.render_loading(exchange, Filled::verbatim).await?;
                name.parse().ok().and_then(HttpMethod::get).ok_or_else(|| {
                    let known = "GET, POST, PUT, PATCH, DELETE, HEAD or OPTIONS";
                    CamelError::InvalidMessage(
                        format!("the method is {}; expected {known}", quoted(&name)).into(),
                    )
                })
            }
        }
    }
}
