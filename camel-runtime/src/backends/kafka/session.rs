//! What every client asks of us: somewhere to report errors, tokens, and a password that has rotated.

use std::error::Error;
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rdkafka::client::{Client, ClientContext, OAuthToken};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use super::error_log::ErrorLog;
use super::settings::Settings;
use crate::backend::net::{Credentials, TokenCallback, within};
use crate::backend::{WithCauses, contain_panic, log};
use crate::{BoxError, LogLevel};

/// The seconds before each call of `credentials_from` that follows a refusal. One call is not enough:
/// the new password may not be published yet, and for 30 seconds the client reports no like refusal.
const RENEWAL_WAITS: [u64; 6] = [0, 1, 2, 4, 8, 16];

#[derive(Clone)]
pub(super) struct Session {
    pub(super) error_log: ErrorLog,
    tokens: Option<TokenCallback>,
    timeout: Duration,
    has_sasl: bool,
    has_tls: bool,
    /// Where the user's callbacks run.
    runtime: Handle,
    was_refused: Arc<Notify>,
}

/// The task that renews a client's credentials. Dropping it ends the task.
pub(super) struct Renewal(AbortHandle);

impl Drop for Renewal {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Session {
    /// It must be called on the runtime.
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            error_log: ErrorLog::default(),
            tokens: settings.tokens.clone(),
            timeout: settings.timeout,
            has_sasl: settings.protocol_has("sasl"),
            has_tls: settings.protocol_has("ssl"),
            runtime: Handle::current(),
            was_refused: Arc::default(),
        }
    }

    /// Gives the client new credentials whenever a broker refuses it, if the user has a callback for
    /// them. The client connects by itself, with no hook before it does.
    pub(super) fn renew_credentials<T: Send + Sync + 'static, C: ClientContext + 'static>(
        &self,
        settings: &Settings,
        owner: &Arc<T>,
        client_of: fn(&T) -> &Client<C>,
    ) -> Option<Renewal> {
        let callback = settings.credentials_from.clone()?;
        let owner = Arc::downgrade(owner);
        let session = self.clone();
        let task = self.runtime.spawn(async move {
            loop {
                session.was_refused.notified().await;
                for wait in RENEWAL_WAITS.map(Duration::from_secs) {
                    tokio::time::sleep(wait).await;
                    let fresh = callback.call(session.timeout).await;
                    let Some(owner) = owner.upgrade() else { return };
                    let renewed = fresh.and_then(|Credentials { user, password }| {
                        let set = client_of(&owner).sasl_set_credentials(&user, &password);
                        set.map_err(|_| "what `credentials_from` gave holds a NUL".into())
                    });
                    if let Err(error) = renewed {
                        session.error_log.note(&error.to_string());
                    }
                }
            }
        });
        Some(Renewal(task.abort_handle()))
    }

    /// A broker that wants TLS or credentials hangs up at the first request that it does not expect.
    /// The client's report ends as in "(after 3ms in state UP)".
    fn advice(&self, reason: &str) -> Option<&'static str> {
        let (millis, state) = reason.rsplit_once("(after ")?.1.split_once("ms in state ")?;
        if !reason.contains("Disconnected") || millis.parse::<u32>().ok()? > 2000 {
            None
        } else if state.starts_with("APIVERSION_QUERY") && !self.has_tls {
            Some("; the broker may require TLS, which is `kafkas://`")
        } else if state.starts_with("UP") && !self.has_sasl {
            Some("; the broker may require SASL authentication, and no credentials are given")
        } else {
            None
        }
    }

    /// Runs the user's callback on the runtime, and blocks for its answer.
    fn token(&self) -> Result<(String, SystemTime), BoxError> {
        let callback = self.tokens.clone().ok_or("the connection has no `oidc` or `token_from`")?;
        let timeout = self.timeout;
        let (answer, answered) = mpsc::channel();
        self.runtime.spawn(async move {
            _ = answer
                .send(within(timeout, contain_panic(Box::pin(async { callback().await }))).await);
        });
        answered.recv_timeout(timeout).map_err(|_| format!("no answer within {timeout:?}"))?
    }
}

impl ClientContext for Session {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            // "All brokers down" always follows a more specific error, and would replace it.
            Some(RDKafkaErrorCode::AllBrokersDown | RDKafkaErrorCode::PartitionEOF) => return,
            Some(RDKafkaErrorCode::Authentication) => self.was_refused.notify_one(),
            _ => {}
        }
        self.error_log.note(reason);
    }

    fn log(&self, level: RDKafkaLogLevel, facility: &str, text: &str) {
        match level {
            RDKafkaLogLevel::Debug => {}
            // A broker that hangs up raises no error.
            RDKafkaLogLevel::Info | RDKafkaLogLevel::Warning if facility == "FAIL" => {
                let reason = text.split_once("]: ").map_or(text, |(_thread, rest)| rest);
                self.error_log
                    .note(&format!("{reason}{}", self.advice(reason).unwrap_or_default()));
            }
            _ => log(LogLevel::Debug, None, format_args!("Kafka: {facility}: {text}")),
        }
    }

    fn generate_oauth_token(&self, _: Option<&str>) -> Result<OAuthToken, Box<dyn Error>> {
        let (token, expires_at) = self.token().map_err(|error| WithCauses(&*error).to_string())?;
        let millis = expires_at.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        // The client counts in microseconds, which must not overflow.
        let lifetime_ms = i64::try_from(millis).unwrap_or(i64::MAX).min(i64::MAX / 2000);
        // The broker takes the principal from the token. This name is never sent.
        Ok(OAuthToken { token, principal_name: "camel-runtime".into(), lifetime_ms })
    }
}
