//! The hazards that only a server or a repository can reveal. The flow rules find all the others.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::CamelError;
use crate::telemetry::logging::{LogLevel, log};

/// A hazard that a back end raises if its server turns out to have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    /// The broker may drop a message after some deliveries.
    DeliveryLimit,
    /// The broker may drop messages that nobody has read.
    DroppingQueue,
    /// Other processes cannot see the leases of a repository.
    LocalLease,
    /// A repository may forget a file or object that is still there.
    ForgottenFile,
    /// An object may be deleted unread, if it replaces another just as that one is deleted.
    ReplacedObject,
}

impl Hazard {
    /// The word with which `allow` accepts it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::DeliveryLimit => "delivery_limit",
            Self::DroppingQueue => "dropping_queue",
            Self::LocalLease => "local_lease",
            Self::ForgottenFile => "forgotten_file",
            Self::ReplacedObject => "replaced_object",
        }
    }

    pub(crate) fn risk(self) -> &'static str {
        match self {
            Self::DeliveryLimit => {
                "the broker may drop a message after some deliveries, and counts restarts and timeouts among them; \
                 give the queue no delivery limit, or a dead-letter destination on the broker"
            }
            Self::LocalLease => {
                "several processes can do the same work at once; name a repository on Redis or PostgreSQL"
            }
            Self::ForgottenFile => {
                "what is kept for longer than its key is read again, after a restart or by another process; \
                 name a durable repository that is built with `retention(Duration::MAX)`"
            }
            Self::ReplacedObject => {
                "an object that replaces another just as that one is deleted is lost unread; \
                 if writers reuse keys, use `keep=true`"
            }
            Self::DroppingQueue => {
                "the broker may drop messages that nobody has read; have the queue refuse new ones when it is full, \
                 or give it a dead-letter destination on the broker"
            }
        }
    }
}

/// How a log line or a fault words a finding. `noun` is "hazard" or "mistake".
pub(crate) fn wording(noun: &str, word: &str, message: &str) -> String {
    format!("{noun} `{word}`: {message}, or accept it with `.allow({word})`")
}

pub(crate) fn warn(route_id: &str, text: &str) {
    log(LogLevel::Warn, Some(route_id), format_args!("{text}"));
}

/// The hazards that the servers of a strict route have revealed since it last began to start.
#[derive(Clone, Debug, Default)]
pub(crate) struct ServerFaults(Arc<Mutex<Vec<String>>>);

impl ServerFaults {
    pub(crate) fn add(&self, fault: String) {
        let mut faults = self.0.lock();
        if !faults.contains(&fault) {
            faults.push(fault);
        }
    }

    /// Runs `start`, which connects to servers, and fails if one of `routes` gets a fault meanwhile.
    pub(crate) async fn refuse_during(
        routes: &[Self],
        start: impl Future<Output = Result<(), CamelError>>,
    ) -> Result<(), CamelError> {
        for route in routes {
            route.0.lock().clear();
        }
        start.await?;
        let faults: Vec<String> = routes.iter().flat_map(|route| route.0.lock().clone()).collect();
        if faults.is_empty() { Ok(()) } else { Err(CamelError::Configuration(faults)) }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::{Arc, Hazard};
    use crate::backend::PossibleHazard;
    use crate::prelude::*;
    use crate::{Intake, Setup, Source};

    /// A source whose server has a delivery limit while the flag is set.
    struct Queue(Arc<AtomicBool>);

    struct Link(Arc<AtomicBool>, PossibleHazard);

    impl Source for Queue {
        fn uri(&self) -> String {
            "queue:in".into()
        }

        fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
            let hazard = setup.possible_hazard(Hazard::DeliveryLimit);
            setup.register_lifecycle(Arc::new(Link(Arc::clone(&self.0), hazard)));
            Ok(())
        }

        async fn run(&self, _: Intake) -> Result<(), BoxError> {
            Ok(())
        }
    }

    #[async_trait]
    impl StepLifecycle for Link {
        fn name(&self) -> &'static str {
            "link"
        }

        async fn start(&self) -> Result<(), BoxError> {
            if self.0.load(Relaxed) {
                self.1.raise("the limit is 20");
            }
            Ok(())
        }

        async fn shutdown(&self) -> Result<(), BoxError> {
            Ok(())
        }
    }

    #[tokio::test]
    async fn a_strict_route_does_not_start_until_its_server_is_mended() {
        let has_limit = Arc::new(AtomicBool::new(true));
        let queue = || Queue(Arc::clone(&has_limit));
        let context = CamelContext::new();
        context.add_route(route! { from(queue()).strict().log("a") }).unwrap();
        for _ in 0..2 {
            let error = context.start().await.unwrap_err().to_string();
            assert!(error.contains("hazard `delivery_limit`: the limit is 20"), "{error}");
        }
        has_limit.store(false, Relaxed);
        context.start().await.unwrap();

        has_limit.store(true, Relaxed);
        context.start_route(route! { from(queue()).strict().log("b") }).await.unwrap_err();
        let allowing = route! { from(queue()).strict().allow(delivery_limit).log("c") };
        context.start_route(allowing).await.unwrap();
        context.start_route(route! { from(queue()).log("d") }).await.unwrap();
    }
}
