use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Jms;
use super::destination::{Destination, Kind};
use super::subscription::Terms;
use crate::broker::Consumer;
use crate::{AckMode, BoxError, Intake, Setting, Setup, Source};

const LARGEST_PREFETCH: u32 = 50_000;

/// By connection and durable name: the topic and selector.
#[derive(Default)]
struct Subscriptions(Mutex<HashMap<(String, String), Subscribed>>);

type Subscribed = (String, Option<String>);

#[diagnostic::do_not_recommend]
impl Source for Jms {
    fn uri(&self) -> String {
        self.address()
    }

    fn ack_mode(&self) -> Option<AckMode> {
        Some(self.resolved_ack.or(self.ack.literal().copied()).unwrap_or(AckMode::Manual))
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let name =
            self.name.resolve(setup)?.fixed().ok_or("the name of a source cannot hold `${..}`")?;
        if name.is_empty() {
            return Err("the name of the queue or topic is empty".into());
        }
        let text = |given: &Option<Setting<String>>| {
            given.as_ref().map(|text| text.resolve(setup)).transpose()
        };
        let (selector, durable) = (text(&self.selector)?, text(&self.durable)?);
        if durable.is_some() && self.kind != Kind::Topic {
            return Err("`durable` is for a topic; a queue always keeps its messages".into());
        }
        if durable.as_ref().is_some_and(|name| name.is_empty() || name.contains('|')) {
            return Err("the name of a durable subscription cannot be empty or hold `|`".into());
        }
        if let Some(durable) = &durable {
            let (subscriptions, terms) =
                (setup.resources.shared::<Subscriptions>(), (name.clone(), selector.clone()));
            if *subscriptions
                .0
                .lock()
                .entry((self.connection.resolve(setup)?, durable.clone()))
                .or_insert(terms.clone())
                != terms
            {
                return Err("its `durable` name is that of a subscription to another topic, or with another selector, whose messages the broker would delete".into());
            }
        }
        let prefetch = u32::try_from(self.prefetch.resolve(setup)?).ok();
        let prefetch = prefetch
            .filter(|prefetch| (1..=LARGEST_PREFETCH).contains(prefetch))
            .ok_or_else(|| format!("`prefetch` must be from 1 to {LARGEST_PREFETCH}"))?;
        let delay = self.redelivery_delay.resolve_duration(setup)?;
        self.resolved_ack = Some(self.ack.resolve(setup)?);

        setup.declare_prefetch(prefetch as usize);

        let dialer = self.resolve_connection(setup)?.dialer();
        let terms =
            Terms { dialer, destination: Destination { kind: self.kind, name }, selector, durable };
        let consumer = Arc::new(Consumer::new(self.address(), terms, prefetch, delay));
        setup.register_lifecycle(Arc::<Consumer<Terms>>::clone(&consumer));
        self.consumer.set(Some(consumer));
        Ok(())
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        self.consumer.get()?.run(intake).await
    }
}
