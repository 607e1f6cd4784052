//! Reads the hazards that `start()` logs, and keeps the runtime's other log lines off the terminal.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Once;

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

thread_local! {
    static RAISED: RefCell<BTreeSet<String>> = RefCell::default();
}

/// Runs `work`, and returns the hazards that it logged on this thread.
pub fn raised_by(work: impl FnOnce()) -> BTreeSet<String> {
    static SUBSCRIBE: Once = Once::new();
    SUBSCRIBE.call_once(|| tracing::subscriber::set_global_default(HazardReader).unwrap());
    RAISED.take();
    work();
    RAISED.take()
}

struct HazardReader;

impl Subscriber for HazardReader {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() == tracing::Level::WARN
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            if field.name() == "message"
                && let Some(rest) = format!("{value:?}").strip_prefix("hazard `")
                && let Some((name, _)) = rest.split_once('`')
            {
                RAISED.with_borrow_mut(|raised| raised.insert(name.to_owned()));
            }
        });
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
