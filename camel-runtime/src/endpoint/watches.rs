//! The endpoints that a test watches without replacing them.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::MockEndpoint;
use super::stub::without_options;
use crate::setup::Resources;

/// The watched endpoints, each under its URI without the options.
#[derive(Default)]
pub(crate) struct Watches(Mutex<BTreeMap<String, Watch>>);

struct Watch {
    records: MockEndpoint,
    is_attached: bool,
}

impl Watches {
    pub(crate) fn add(&self, uri: &str, resources: &Resources) -> MockEndpoint {
        let uri = without_options(uri);
        let new =
            || Watch { records: MockEndpoint::new(uri.to_owned(), resources), is_attached: false };
        self.0.lock().entry(uri.to_owned()).or_insert_with(new).records.clone()
    }

    pub(crate) fn has(&self, uri: &str) -> bool {
        self.0.lock().contains_key(without_options(uri))
    }

    /// For a step that will record its sends, if the endpoint is watched.
    pub(crate) fn attach(&self, uri: &str) -> Option<MockEndpoint> {
        let mut watches = self.0.lock();
        let watch = watches.get_mut(without_options(uri))?;
        watch.is_attached = true;
        Some(watch.records.clone())
    }

    /// The URIs for which no step records anything.
    pub(crate) fn unattached(&self) -> Vec<String> {
        let watches = self.0.lock();
        watches.iter().filter(|(_, watch)| !watch.is_attached).map(|(uri, _)| uri.clone()).collect()
    }
}
