//! The options that every broker's source has.

use std::time::Duration;

use crate::backend::{RedeliveryDelay, StubDelivery, StubReading, resolve_prefetch};
use crate::endpoint::Template;
use crate::{AckMode, BoxError, Headers, Setting, Setup};

const MAX_PREFETCH: u16 = 50_000;

/// The options of every broker's source.
#[derive(Clone, Debug)]
pub struct SourceOptions {
    /// When a message is acknowledged.
    pub ack: Setting<AckMode>,
    /// The most messages that are received and not settled.
    pub prefetch: Option<Setting<usize>>,
    /// How long a failed message waits.
    pub redelivery_delay: Setting<Duration>,
    default_prefetch: usize,
    resolved_ack: Option<AckMode>,
}

/// [`SourceOptions`], resolved and checked.
#[derive(Clone, Copy)]
pub struct ResolvedOptions {
    /// The most messages that are received and not settled.
    pub prefetch: u16,
    /// How long a failed message waits.
    pub redelivery_delay: RedeliveryDelay,
}

impl ResolvedOptions {
    /// How a stubbed source with these options reads the queue `name`, which keeps no order.
    pub fn for_stub(
        self,
        name: String,
        add_headers: fn(&StubDelivery<'_>, &mut Headers),
    ) -> StubReading {
        StubReading {
            name,
            prefetch: self.prefetch.into(),
            redelivery_delay: self.redelivery_delay,
            keeps_keys_in_order: false,
            add_headers,
            admit: None,
        }
    }
}

impl SourceOptions {
    /// The defaults. `prefetch` is for a route with no window, or a small one.
    pub fn new(prefetch: usize) -> Self {
        Self {
            ack: AckMode::Manual.into(),
            prefetch: None,
            default_prefetch: prefetch,
            redelivery_delay: Duration::from_secs(1).into(),
            resolved_ack: None,
        }
    }

    /// For [`Source::ack_mode`](crate::Source::ack_mode).
    pub fn ack_mode(&self) -> AckMode {
        self.resolved_ack.or(self.ack.literal().copied()).unwrap_or(AckMode::Manual)
    }

    /// Resolves and checks the options. It also returns the name of the queue or topic.
    pub fn resolve(
        &mut self,
        name: &Template,
        setup: &mut Setup,
    ) -> Result<(String, ResolvedOptions), BoxError> {
        let scheme = setup.info.source_uri.split(':').next().unwrap_or_default().to_owned();
        let name = name
            .resolve_address(&scheme, setup)?
            .fixed()
            .ok_or("the name of a source cannot hold `${..}`")?;
        if name.is_empty() {
            return Err("the name of the queue or topic is empty".into());
        }
        let prefetch =
            u16::try_from(resolve_prefetch(self.prefetch.as_ref(), self.default_prefetch, setup)?)
                .ok()
                .filter(|prefetch| (1..=MAX_PREFETCH).contains(prefetch));
        let prefetch =
            prefetch.ok_or_else(|| format!("`prefetch` must be from 1 to {MAX_PREFETCH}"))?;
        setup.declare_prefetch(prefetch.into());
        self.resolved_ack = Some(self.ack.resolve(setup)?);
        Ok((
            name,
            ResolvedOptions {
                prefetch,
                redelivery_delay: RedeliveryDelay(self.redelivery_delay.resolve_duration(setup)?),
            },
        ))
    }
}
