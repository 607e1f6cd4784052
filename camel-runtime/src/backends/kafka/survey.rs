//! The thread that asks the cluster, every few seconds, about a member's topics and its lag. The
//! client gets over most faults in silence, so only a request shows whether they last.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::metadata::Metadata;

use super::error_log::refusal;
use super::events::Client;
use super::offsets::{Offsets, look_up, offsets_in};
use crate::LogLevel;
use crate::backend::{SourceMonitor, log};

/// A member that is leaving waits for the request in hand.
const MAX_REQUEST: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// How often patterns are matched, which lists every topic of the cluster.
const MATCH_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Survey<'a> {
    client: &'a Client,
    timeout: Duration,
    subscribed: BTreeSet<String>,
    /// The topics that a pattern has matched and that are now forbidden, with the refusals.
    forbidden: BTreeMap<String, String>,
    matched_at: Instant,
    has_failed: bool,
}

impl<'a> Survey<'a> {
    pub(super) fn new(client: &'a Client, subscribed: BTreeSet<String>) -> Self {
        let timeout = client.context().shared.config.settings.timeout.min(MAX_REQUEST);
        Self {
            client,
            timeout,
            subscribed,
            forbidden: BTreeMap::new(),
            matched_at: Instant::now(),
            has_failed: false,
        }
    }

    /// Runs until the member leaves. Unparking the thread brings the next survey forward.
    pub(super) fn run(mut self) {
        let events = self.client.context();
        while !self.is_over() {
            let topics = self.check_topics();
            let lag = topics.clone().and_then(|()| self.report_lag());
            // The lag cannot be had while a partition changes its leader, so one failure is forgiven.
            let problem = topics.err().or(lag.clone().err().filter(|_| self.has_failed));
            self.has_failed = lag.is_err();
            if self.is_over() {
                return;
            }
            events.status.update(|findings| {
                if lag.is_ok() && findings.joining_since.is_none() {
                    findings.broker_error = None;
                }
                findings.survey = problem;
            });
            let interval = SourceMonitor::SAMPLE_INTERVAL;
            std::thread::park_timeout(if self.has_failed { RETRY_INTERVAL } else { interval });
        }
    }

    fn is_over(&self) -> bool {
        self.client.context().shared.is_leaving()
    }

    fn metadata(&self, topic: Option<&str>) -> Result<Metadata, String> {
        let error_log = &self.client.context().session.error_log;
        self.client
            .fetch_metadata(topic, self.timeout)
            .map_err(|error| error_log.unreachable(&error))
    }

    fn check_topics(&mut self) -> Result<(), String> {
        let topics = &self.client.context().shared.config.topics;
        let interval = if self.has_failed { MATCH_INTERVAL / 4 } else { MATCH_INTERVAL };
        if topics.has_patterns() && self.matched_at.elapsed() >= interval {
            let all = self.metadata(None)?;
            self.matched_at = Instant::now();
            let matches = topics.matches(&all).map(|topic| topic.name().to_owned());
            let mut wanted: BTreeSet<String> =
                matches.chain(topics.named.iter().cloned()).collect();
            self.forbidden = self.forbidden_among(self.subscribed.difference(&wanted))?;
            wanted.extend(self.forbidden.keys().cloned());
            if wanted != self.subscribed {
                subscribe(self.client, &wanted).map_err(|error| error.to_string())?;
                self.subscribed = wanted;
            }
        }
        for topic in topics.named.iter().take_while(|_| !self.is_over()) {
            if let Some((_, refusal)) = refusal(&self.metadata(Some(topic))?) {
                return Err(refusal);
            }
        }
        if let Some(refusal) = self.forbidden.values().next() {
            return Err(refusal.clone());
        }
        if self.subscribed.is_empty() {
            return Err("no topic matches, among those that the user may see".into());
        }
        Ok(())
    }

    /// A topic that we may no longer read is left out of the list of all, just as a deleted one is.
    fn forbidden_among<'t>(
        &self,
        unlisted: impl Iterator<Item = &'t String>,
    ) -> Result<BTreeMap<String, String>, String> {
        let mut forbidden = BTreeMap::new();
        for topic in unlisted {
            match refusal(&self.metadata(Some(topic))?) {
                Some((RDKafkaErrorCode::TopicAuthorizationFailed, refusal)) => {
                    forbidden.insert(topic.clone(), refusal);
                }
                _ => log(LogLevel::Info, None, format_args!("the Kafka topic `{topic}` has gone")),
            }
        }
        Ok(forbidden)
    }

    fn report_lag(&self) -> Result<(), String> {
        let events = self.client.context();
        let lag = self.lag().map_err(|error| {
            let code =
                error.rdkafka_error_code().map_or(error.to_string(), |code| code.to_string());
            let last = events.session.error_log.latest();
            let last = last.map(|last| format!("; the client's last error was: {last}"));
            format!("reading the offsets failed: {code}{}", last.unwrap_or_default())
        })?;
        events.shared.config.monitor.set_lag(lag);
        Ok(())
    }

    fn lag(&self) -> KafkaResult<BTreeMap<String, u64>> {
        let Self { client, timeout, .. } = *self;
        let assigned = client.assignment()?;
        if assigned.count() == 0 || self.is_over() {
            return Ok(BTreeMap::new());
        }
        let committed = offsets_in(&client.committed_offsets(assigned.clone(), timeout)?)?;
        let edge = |edge| -> KafkaResult<Offsets> {
            if self.is_over() {
                return Err(KafkaError::Canceled);
            }
            offsets_in(&look_up(client, &assigned, edge, timeout)?)
        };
        let firsts = edge(Offset::Beginning)?;
        let high_watermarks = client.context().high_watermarks.lock().clone();
        let lag = |(partition, end): ((String, i32), i64)| {
            // The end that we may read stops at a transaction that is open, however long that hangs.
            let end = high_watermarks.get(&partition).map_or(end, |high| end.max(*high));
            let next = committed.get(&partition).max(firsts.get(&partition)).unwrap_or(&end);
            (format!("{}-{}", partition.0, partition.1), (end - next).try_into().unwrap_or(0))
        };
        Ok(edge(Offset::End)?.into_iter().map(lag).collect())
    }
}

pub(super) fn subscribe(client: &Client, topics: &BTreeSet<String>) -> KafkaResult<()> {
    if topics.is_empty() {
        client.unsubscribe();
        return Ok(());
    }
    client.subscribe(&topics.iter().map(String::as_str).collect::<Vec<_>>())
}
