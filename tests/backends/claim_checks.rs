//! What a route makes of a store's error in the claim-check calls that must not run twice.

use std::sync::Arc;

use camel_runtime::prelude::*;
use support::{Faulty, Running};

pub const KEY: &str = "ticket";
pub const ALL: [&str; 3] = ["GetAndRemove", "Pop", "Push"];

/// A route that runs the operation which a header names, and retries it once.
pub struct ClaimChecks<R> {
    pub repository: Arc<Faulty<R>>,
    running: Running,
}

impl<R: ClaimCheckRepository> ClaimChecks<R> {
    /// Stores one payload under [`KEY`], and one on the stack of that name.
    pub async fn on(repository: R) -> Self {
        repository.set(KEY, Message::new("payload")).await.unwrap();
        repository.push(KEY, Message::new("payload")).await.unwrap();
        let repository = Faulty::over(repository);
        let context = CamelContext::new();
        context.register_claim_check_repository("store", repository.clone()).unwrap();
        let route = route! {
            from("direct:in").redelivery(max = 1, delay = "1ms")
                .filter("${header.call} == 'GetAndRemove'") { .claim_check(GetAndRemove, constant(KEY), repository = "store") }
                .filter("${header.call} == 'Pop'") { .claim_check(Pop, constant(KEY), repository = "store") }
                .filter("${header.call} == 'Push'") { .claim_check(Push, constant(KEY), repository = "store") }
        };
        Self { repository, running: Running::on(context, [route]).await }
    }

    /// Each operation fails as an outage, is retried, and counts no incident.
    pub async fn assert_retried(&self, operations: &[&str]) {
        for operation in operations {
            let (error, calls, incidents) = self.fail(operation, Body::Empty).await;
            assert!(matches!(error, CamelError::Repository(_)), "{error:?}");
            assert_eq!(error.class(), camel_runtime::ErrorClass::Outage);
            assert_eq!((calls, incidents), (2, 0), "{operation}: {error:?}");
        }
    }

    /// The operation fails, is not retried, and counts an unknown outcome.
    pub async fn assert_in_doubt(&self, operation: &str) {
        let (error, calls, incidents) = self.fail(operation, Body::Empty).await;
        assert_eq!((calls, incidents), (1, 1), "{operation}: {error:?}");
    }

    /// Both payloads are stored, and nothing has been pushed on top.
    pub async fn assert_untouched(&self) {
        let store = &self.repository.inner;
        assert_eq!(store.get(KEY).await.unwrap(), Message::new("payload"));
        assert_eq!(store.pop(KEY).await.unwrap(), Message::new("payload"));
    }

    /// The error, with the number of store calls and of unknown outcomes that it took.
    pub async fn fail(&self, operation: &str, body: Body) -> (CamelError, usize, u64) {
        let calls_before = self.repository.calls().len();
        let incidents_before = self.running.incidents().unknown_outcomes;
        let message = Message::new(body).with_header("call", operation);
        let error = self.running.send(message).await.unwrap_err();
        let calls = self.repository.calls().len() - calls_before;
        (error, calls, self.running.incidents().unknown_outcomes - incidents_before)
    }
}
