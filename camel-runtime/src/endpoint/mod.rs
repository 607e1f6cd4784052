//! Where messages come from and go to.
//!
//! A URI in a route expands to one of the builders here, so a builder can do all that its URI can.

mod direct;
mod log;
mod mock;
mod seda;
mod sink;
mod source;
mod stub;
#[allow(missing_docs, reason = "`Piece` is public for generated code only")]
pub(crate) mod template;
pub(crate) mod to;

pub use direct::Direct;
pub(crate) use direct::DirectRoutes;
pub use log::Log;
pub use mock::{Mock, MockEndpoint};
pub(crate) use seda::Queues;
pub use seda::Seda;
pub use sink::Sink;
pub use source::Source;
pub(crate) use source::{AnySource, supervise};
pub(crate) use stub::Stubs;
pub use stub::{Settlement, Stub};
pub use template::Template;

pub use crate::file::{File, IfExists, SortBy};
#[cfg(feature = "jms")]
pub use crate::jms::Jms;
#[cfg(feature = "object-store")]
pub use crate::objects::sink::S3;
#[cfg(feature = "postgres")]
pub use crate::postgres::outbox::Outbox;
pub use crate::schedule::{Cron, Timer};

use crate::{CamelError, Setting, Setup};

/// A builder's method for each option of its URI.
macro_rules! uri_options {
    ($($(#[$doc:meta])+ $option:ident: $type:ty;)+) => {$(
        $(#[$doc])+
        #[must_use]
        pub fn $option(mut self, $option: impl Into<$crate::Setting<$type>>) -> Self {
            let setting: $crate::Setting<$type> = $option.into();
            self.$option = setting.into();
            self
        }
    )+};
}
pub(crate) use uri_options;

pub(crate) fn resolve_name(name: &Setting<String>, setup: &Setup) -> Result<String, CamelError> {
    let resolved = name.resolve(setup)?;
    if resolved.is_empty() {
        return Err(CamelError::configuration("the endpoint's name is empty"));
    }
    Ok(resolved)
}
