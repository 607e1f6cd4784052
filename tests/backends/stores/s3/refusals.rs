//! Calls that changed no object are retried. Calls that may have changed one are not.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::object_store::{BackoffConfig, RetryConfig};
use camel_runtime::prelude::*;
use parking_lot::Mutex;
use support::servers::S3;
use support::{Logs, or_skip};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::claim_checks::{ALL, ClaimChecks};

/// What happens to requests that start with a given method.
#[derive(Clone, Copy)]
enum Fault {
    None,
    /// The server answers 403, since the signature is spoilt.
    Forbid(&'static str),
    /// The proxy ends, and connections are refused from then on.
    GoAway(&'static str),
}

/// A repository that reaches the server through a proxy with a [`Fault`].
async fn behind_proxy(
    port: u16,
    namespace: &str,
) -> (ClaimChecks<ObjectStoreClaimCheckRepository>, Arc<Mutex<Fault>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy_port = listener.local_addr().unwrap().port();
    let fault = Arc::new(Mutex::new(Fault::None));
    let planned = Arc::clone(&fault);
    tokio::spawn(async move {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Ok((client, _)) = listener.accept() => {
                    connections.spawn(relay(client, port, Arc::clone(&planned)));
                }
                Some(ended) = connections.join_next() => {
                    if matches!(ended, Ok(Ok(true))) {
                        return;
                    }
                }
            }
        }
    });
    let wait = Duration::from_millis(100);
    let backoff = BackoffConfig { init_backoff: wait, max_backoff: wait * 2, base: 2.0 };
    let retry = RetryConfig { max_retries: 1, backoff, ..RetryConfig::default() };
    let store = S3::settings(proxy_port).with_bucket_name("camel").with_retry(retry).build();
    let repository = ObjectStoreClaimCheckRepository::connect(store.unwrap(), namespace).await;
    (ClaimChecks::on(repository.unwrap()).await, fault)
}

/// Returns whether the proxy is to end.
async fn relay(
    mut client: TcpStream,
    port: u16,
    fault: Arc<Mutex<Fault>>,
) -> std::io::Result<bool> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    let mut request = vec![0; 64 << 10];
    let mut answer = vec![0; 64 << 10];
    loop {
        let length = tokio::select! {
            length = client.read(&mut request) => length?,
            length = server.read(&mut answer) => match length? {
                0 => return Ok(false),
                length => {
                    client.write_all(&answer[..length]).await?;
                    continue;
                }
            },
        };
        let request = &mut request[..length];
        let fault = *fault.lock();
        match fault {
            _ if length == 0 => return Ok(false),
            Fault::GoAway(method) if request.starts_with(method.as_bytes()) => return Ok(true),
            Fault::Forbid(method) if request.starts_with(method.as_bytes()) => {
                let at = request.windows(10).position(|name| name == b"Signature=").unwrap();
                request[at + 10..at + 26].fill(b'0');
            }
            _ => {}
        }
        server.write_all(request).await?;
    }
}

#[tokio::test]
async fn a_call_that_the_server_forbids_is_retried() {
    let (checks, fault) = behind_proxy(or_skip!(S3::shared()).port, "forbidden").await;
    let _quiet = Logs::capture();
    for (method, operations) in [("GET", &ALL[..]), ("PUT", &ALL), ("HEAD", &ALL[..2])] {
        *fault.lock() = Fault::Forbid(method);
        checks.assert_retried(operations).await;
    }
    *fault.lock() = Fault::None;
    checks.assert_untouched().await;
}

#[tokio::test]
async fn a_call_whose_connection_is_refused_is_retried() {
    let (checks, fault) = behind_proxy(or_skip!(S3::shared()).port, "away").await;
    let _quiet = Logs::capture();
    *fault.lock() = Fault::GoAway("GET");
    checks.assert_retried(&ALL).await;
}

#[tokio::test]
async fn a_refused_connection_after_a_write_was_sent_leaves_the_outcome_unknown() {
    let port = or_skip!(S3::shared()).port;
    let _quiet = Logs::capture();
    for (method, operation) in [("HEAD", "GetAndRemove"), ("PUT", "Pop"), ("PUT", "Push")] {
        let (checks, fault) = behind_proxy(port, operation).await;
        *fault.lock() = Fault::GoAway(method);
        checks.assert_in_doubt(operation).await;
    }
}
