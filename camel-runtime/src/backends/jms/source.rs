use std::collections::HashMap;

use parking_lot::Mutex;

use super::Jms;
use super::destination::{Destination, Kind};
use super::responder::{ADDRESS_RULES, ReplySender};
use super::sender::Senders;
use super::subscription::Config;
use crate::backend::Hazard;
use crate::backend::broker::{Admission, Consumer, Responder};
use crate::{AckMode, BoxError, Intake, Setting, Setup, Source};

/// The topic and selector of each durable subscription, by connection and durable name.
#[derive(Default)]
struct Subscriptions(Mutex<HashMap<(String, String), Subscribed>>);

type Subscribed = (String, Option<String>);

#[diagnostic::do_not_recommend]
impl Source for Jms {
    fn uri(&self) -> String {
        self.address()
    }

    fn ack_mode(&self) -> Option<AckMode> {
        Some(self.source_options.ack_mode())
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let (name, options) = self.source_options.resolve(&self.name, setup)?;
        let text = |given: &Option<Setting<String>>| setup.optional(given.as_ref());
        let selector = text(&self.selector)?;
        let durable = text(&self.durable)?;
        if durable.is_some() && self.kind != Kind::Topic {
            return Err("`durable` is for a topic; a queue always keeps its messages".into());
        }
        if durable.as_ref().is_some_and(|name| name.is_empty() || name.contains('|')) {
            return Err("the name of a durable subscription cannot be empty or hold `|`".into());
        }
        if let Some(durable) = &durable {
            let subscriptions = setup.shared::<Subscriptions>();
            let config = (name.clone(), selector.clone());
            if *subscriptions
                .0
                .lock()
                .entry((self.connection.resolve_text(setup)?, durable.clone()))
                .or_insert(config.clone())
                != config
            {
                return Err("its `durable` name is that of a subscription to another topic, or with another selector, whose messages the broker would delete".into());
            }
        }
        let dialer = self.resolve_connection(setup)?.dialer();
        let sender = ReplySender(Senders::new(dialer.clone()));
        let admission = Admission::new(setup, &ADDRESS_RULES, self.reply_addresses.as_ref())?;
        let config = Config {
            dialer,
            responder: Responder::new(setup, self.address(), admission, sender),
            destination: Destination { kind: self.kind, name },
            selector,
            durable,
            delivery_limit: setup.possible_hazard(Hazard::DeliveryLimit),
            dropping_queue: setup.possible_hazard(Hazard::DroppingQueue),
        };
        self.consumer.set(Some(Consumer::register(setup, self.address(), config, options)));
        Ok(())
    }

    fn prepare_stub(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let (name, options) = self.source_options.resolve(&self.name, setup)?;
        let admission = Admission::new(setup, &ADDRESS_RULES, self.reply_addresses.as_ref())?;
        let reading = options.for_stub(name, super::inbound::add_stub_headers);
        setup.read_stub(admission.for_stub(reading));
        Ok(())
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        self.consumer.get()?.run(intake).await
    }
}
