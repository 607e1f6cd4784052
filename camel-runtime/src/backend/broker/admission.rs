//! What a source does with a request before any step runs. A stubbed source does the same.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::backend::{ReplyHeaders, StubReading, quoted};
use crate::{BoxError, Headers, Setting, Setup};

/// How one protocol reads the reply address of a request.
pub struct AddressRules {
    /// The protocol's headers.
    pub headers: &'static ReplyHeaders,
    /// The names under which the option `reply_addresses` may list an address.
    pub names_of: fn(&str) -> Vec<String>,
    /// Says why no reply could ever be sent to an address.
    pub check: fn(&str) -> Result<(), &'static str>,
}

/// Checks the requests of one source.
pub struct Admission {
    pub(super) rules: &'static AddressRules,
    /// The option `reply_addresses`.
    allowed: Option<Vec<String>>,
    /// Whether the route can reach a `reply`. One that cannot may pass a request on to its responder.
    is_responder: Arc<AtomicBool>,
}

impl Admission {
    /// For a source's `prepare` and `prepare_stub`, with its option `reply_addresses`.
    ///
    /// # Errors
    /// If that is not a list of names.
    pub fn new(
        setup: &Setup,
        rules: &'static AddressRules,
        reply_addresses: Option<&Setting<String>>,
    ) -> Result<Self, BoxError> {
        let split = |list: String| list.split(',').map(|name| name.trim().to_owned()).collect();
        let allowed: Option<Vec<String>> = setup.optional(reply_addresses)?.map(split);
        let is_invalid =
            |name: &String| name.is_empty() || name.strip_suffix('*').unwrap_or(name).contains('*');
        if allowed.iter().flatten().any(is_invalid) {
            return Err(
                "`reply_addresses` is a list of names with commas between, and a `*` may end a name"
                    .into(),
            );
        }
        Ok(Self { rules, allowed, is_responder: Arc::clone(&setup.info.is_responder) })
    }

    /// Has a stubbed source admit its messages in this way.
    #[must_use]
    pub fn for_stub(self, reading: StubReading) -> StubReading {
        let admit = move |headers: &mut Headers| self.admit(headers);
        StubReading { admit: Some(Arc::new(admit)), ..reading }
    }

    /// Readies a message's headers for the route, or says why no step may do its work.
    pub(super) fn admit(&self, headers: &mut Headers) -> Result<(), String> {
        let is_responder = self.is_responder.load(Relaxed);
        if let Some(address) = self.rules.headers.address_of(headers) {
            if !self.allows(address) {
                let address = quoted(address);
                return Err(format!(
                    "the reply address {address} is not among the `reply_addresses`"
                ));
            }
            if is_responder && let Err(why) = (self.rules.check)(address) {
                return Err(format!("cannot reply to {}: {why}", quoted(address)));
            }
        }
        if is_responder {
            self.rules.headers.withhold(headers);
        }
        Ok(())
    }

    fn allows(&self, address: &str) -> bool {
        let Some(allowed) = &self.allowed else { return true };
        let lists = |name: &String| {
            allowed.iter().any(|entry| match entry.strip_suffix('*') {
                Some(start) => name.starts_with(start),
                None => name == entry,
            })
        };
        (self.rules.names_of)(address).iter().any(lists)
    }
}
