//! The `http:` source, the `http:` and `https:` sinks, and the sink of `to_url`.

mod address;
mod answer;
mod base;
mod call;
mod client;
mod content;
mod headers;
mod idempotency;
mod listener;
mod paths;
mod query;
mod receiver;
mod redirects;
mod request;
mod response;
mod server;
mod sink;
mod source;
mod statuses;
pub(crate) mod stub;
mod to_url;
mod tokens;

pub use answer::HttpBody;
pub use client::HttpClient;
pub use server::HttpServer;
pub use sink::HttpSink;
pub use source::HttpSource;
pub use stub::HttpAnswer;

use crate::backend::uri_words;
use ::http::Method;

uri_words! {
    /// The method of a request.
    HttpMethod {
        /// `POST`.
        Post,
        /// `GET`.
        Get,
        /// `PUT`.
        Put,
        /// `PATCH`.
        Patch,
        /// `DELETE`.
        Delete,
        /// `HEAD`.
        Head,
        /// `OPTIONS`.
        Options,
        /// For a source: each method that no other route of its path takes.
        Any,
    }
}

impl HttpMethod {
    /// `None` for `Any`.
    fn get(self) -> Option<Method> {
        Some(match self {
            Self::Post => Method::POST,
            Self::Get => Method::GET,
            Self::Put => Method::PUT,
            Self::Patch => Method::PATCH,
            Self::Delete => Method::DELETE,
            Self::Head => Method::HEAD,
            Self::Options => Method::OPTIONS,
            Self::Any => return None,
        })
    }
}
