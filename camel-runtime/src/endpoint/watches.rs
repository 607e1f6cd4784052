//! The endpoints that a test watches without replacing them.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::MockEndpoint;
use super::stub::without_options;
use crate::setup::Resources;

/// What records the sends to each watched endpoint, under its URI without the options.
#[derive(Default)]
pub(crate) struct Watches(Mutex<BTreeMap<String, MockEndpoint>>);

impl Watches {
    pub(crate) fn add(&self, uri: &str, resources: &Resources) -> MockEndpoint {
        let uri = without_options(uri);
        let new = || MockEndpoint::new(uri.to_owned(), resources);
        self.0.lock().entry(uri.to_owned()).or_insert_with(new).clone()
    }

    pub(crate) fn get(&self, uri: &str) -> Option<MockEndpoint> {
        self.0.lock().get(without_options(uri)).cloned()
    }

    pub(crate) fn unmatched(&self, sinks: &[&str]) -> Vec<String> {
        let is_unmatched = |uri: &&String| sinks.iter().all(|sink| without_options(sink) != *uri);
        self.0.lock().keys().filter(is_unmatched).cloned().collect()
    }
}
