//! Joins what a member's parts have found into the source's health.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::shared::Shared;
use crate::backend::Ability;

/// A group waits for a member that has died until its session ends, by default after 45 seconds.
const MAX_TIME_TO_JOIN: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(super) struct Findings {
    /// Since when the member has been waiting for an assignment.
    pub(super) joining_since: Option<Instant>,
    /// The last error that a broker sent. While the member is joining, it is why that has failed.
    pub(super) broker_error: Option<String>,
    /// Why the last survey failed.
    pub(super) survey: Option<String>,
    /// Why a partition cannot be fetched.
    pub(super) fetch: Option<String>,
    /// Why the last commit was refused.
    pub(super) commit: Option<String>,
}

pub(super) struct Status {
    shared: Arc<Shared>,
    findings: Mutex<Findings>,
    /// Under `group.protocol=consumer` a member that joins and gets no partition is told nothing.
    hears_of_joining: bool,
}

impl Status {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        let findings = Findings { joining_since: Some(Instant::now()), ..Findings::default() };
        let hears_of_joining = !shared.config.settings.has_consumer_protocol();
        Self { shared, findings: Mutex::new(findings), hears_of_joining }
    }

    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Findings) -> T) -> T {
        let mut findings = self.findings.lock();
        let result = change(&mut findings);
        self.report(
            Ability::Receive,
            findings.why_it_cannot_receive(self.hears_of_joining).as_deref(),
        );
        self.report(Ability::Acknowledge, findings.commit.as_deref());
        result
    }

    fn report(&self, ability: Ability, cause: Option<&str>) {
        let monitor = &self.shared.config.monitor;
        match cause {
            // Leaving looks like a failure to join, and the route no longer has a health to report.
            _ if self.shared.is_leaving() => {}
            Some(cause) => monitor.failed(ability, cause),
            None => monitor.recovered(ability),
        }
    }
}

impl Findings {
    fn why_it_cannot_receive(&self, hears_of_joining: bool) -> Option<String> {
        let joining = self.broker_error.as_ref().filter(|_| self.joining_since.is_some());
        let causes = [self.survey.as_ref(), joining, self.fetch.as_ref()];
        let causes: Vec<&str> = causes.into_iter().flatten().map(String::as_str).collect();
        if !causes.is_empty() {
            return Some(causes.join("; "));
        }
        self.joining_since
            .filter(|since| hears_of_joining && since.elapsed() > MAX_TIME_TO_JOIN)
            .map(|_| format!("it has waited for more than {MAX_TIME_TO_JOIN:?} to join its group"))
    }
}
