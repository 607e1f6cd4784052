//! Where messages come from and go to.
//!
//! A URI in a route expands to one of the builders here. A builder takes every option of its URI;
//! text with `{{placeholders}}` or `${..}` goes in [`template!`](crate::template). A value that is used
//! both as a source and as a sink gives each side its own options, and ignores the other's.

mod direct;
mod expectations;
#[cfg(feature = "http")]
mod http_stub;
mod log;
pub(crate) mod mistakes;
pub(crate) mod mock;
mod queue;
mod replay;
mod seda;
pub(crate) mod sink;
pub(crate) mod source;
pub(crate) mod stub;
pub(crate) mod stub_queue;
pub(crate) mod target;
#[allow(missing_docs, reason = "`Piece` is public for generated code only")]
#[allow(dead_code, reason = "it is for endpoints behind features")]
pub(crate) mod template;
mod timer;
mod watches;

pub use direct::Direct;
pub(crate) use direct::DirectRoutes;
pub use log::Log;
pub use mock::Mock;
use mock::MockEndpoint;
pub(crate) use queue::Queues;
pub use replay::Replay;
pub(crate) use replay::RoutesById;
pub use seda::Seda;
use sink::Sink;
pub(crate) use source::AnySource;
use source::Source;
pub(crate) use stub::Stubs;
pub use template::Template;
pub(crate) use watches::Watches;

#[cfg(feature = "cron")]
pub use crate::backends::cron::Cron;
#[cfg(feature = "file")]
pub use crate::backends::file::{File, IfExists, SortBy};
#[cfg(feature = "http")]
pub use crate::backends::http::{HttpMethod, HttpSink, HttpSource};
#[cfg(feature = "jms")]
pub use crate::backends::jms::Jms;
#[cfg(feature = "kafka")]
pub use crate::backends::kafka::{Kafka, StartAt};
#[cfg(feature = "object-store")]
pub use crate::backends::object_store::sink::S3;
#[cfg(feature = "postgres")]
pub use crate::backends::postgres::outbox::Outbox;
#[cfg(feature = "rabbitmq")]
pub use crate::backends::rabbitmq::{ExchangeType, QueueType, Rabbitmq};
pub use crate::endpoint::timer::Timer;

use crate::backend::resolve_name;

/// A builder's method for each option of its URI.
#[doc(hidden)]
#[macro_export]
macro_rules! __uri_options {
    ($($(#[$doc:meta])+ $option:ident $(in $group:ident)?: $type:ty;)+) => {$(
        $(#[$doc])+
        #[must_use]
        pub fn $option(mut self, $option: impl Into<$crate::Setting<$type>>) -> Self {
            let setting: $crate::Setting<$type> = $option.into();
            self$(.$group)?.$option = setting.into();
            self
        }
    )+};
}
pub(crate) use __uri_options as uri_options;

/// An enum for a URI option, which is written as a variant's name in any case.
#[doc(hidden)]
#[macro_export]
macro_rules! __uri_words {
    ($(#[$doc:meta])+ $name:ident { $($(#[$variant_doc:meta])+ $variant:ident,)+ }) => {
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name { $($(#[$variant_doc])+ $variant,)+ }

        impl std::str::FromStr for $name {
            type Err = $crate::CamelError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $(if text.eq_ignore_ascii_case(stringify!($variant)) {
                    return Ok(Self::$variant);
                })+
                let expected = [$(stringify!($variant)),+].join(", ").to_lowercase();
                Err($crate::CamelError::Configuration(vec![format!("expected one of {expected}")]))
            }
        }
    };
}
