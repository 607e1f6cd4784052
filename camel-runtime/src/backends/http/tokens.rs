//! The bearer token for one base URL: kept, and fetched again before it expires.

use std::time::{Duration, SystemTime};

use ::http::HeaderValue;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::base::Base;
use crate::backend::net::{MAX_TOKEN_LIFETIME, TokenCallback, within};
use crate::backend::{WithCauses, contain_panic, log};
use crate::{BoxError, LogLevel};

pub(super) struct Tokens {
    pub(super) base: Base,
    callback: TokenCallback,
    state: Mutex<State>,
    /// Whoever fetches a token holds this. If that request is cancelled, the next in line fetches.
    fetching: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    token: Option<Token>,
    /// How many fetches have ended.
    fetches: u64,
    /// Why the last one failed, if it did.
    failure: Option<String>,
}

/// It has no `Debug`, so that it cannot be logged.
#[derive(Clone)]
pub(super) struct Token {
    /// The value of `Authorization`.
    pub(super) header: HeaderValue,
    /// Which fetch gave it. A provider may give the same text twice.
    fetch: u64,
    refresh_at: Instant,
    expires_at: Instant,
}

impl State {
    fn unexpired(&self) -> Option<Token> {
        self.token.clone().filter(|token| Instant::now() < token.expires_at)
    }

    /// What the last fetch means to a request that needs a token. `None` if its token is discarded.
    fn outcome(&self) -> Option<Result<Token, String>> {
        match &self.failure {
            Some(failure) => Some(self.unexpired().ok_or_else(|| failure.clone())),
            None => self.token.clone().map(Ok),
        }
    }
}

impl Tokens {
    pub(super) fn new(base: Base, callback: TokenCallback) -> Self {
        Self { base, callback, state: Mutex::default(), fetching: tokio::sync::Mutex::new(()) }
    }

    /// The token to send. A fetch may take as long as `limit`, and so may the wait for another
    /// request's, which can have a longer limit.
    pub(super) async fn get(&self, limit: Duration) -> Result<Token, String> {
        let (held, fetches) = {
            let state = self.state.lock();
            (state.unexpired(), state.fetches)
        };
        let _fetching = match held {
            None => timeout(limit, self.fetching.lock())
                .await
                .map_err(|_| format!("cannot get a token: no answer within {limit:?}"))?,
            Some(token) if Instant::now() < token.refresh_at => return Ok(token),
            // While one request fetches the next token, the others use this one.
            Some(token) => match self.fetching.try_lock() {
                Ok(fetching) => fetching,
                Err(_) => return Ok(token),
            },
        };
        // Those that waited for a fetch share its failure too, or each would wait for all before it.
        let shared =
            Some(self.state.lock()).filter(|it| it.fetches != fetches).map(|it| it.outcome());
        if let Some(outcome) = shared.flatten() {
            return outcome;
        }
        let answer =
            within(limit, contain_panic(Box::pin(async { (self.callback)().await }))).await;
        self.record(answer)
    }

    /// Forgets a token that a server has refused, unless a later one has taken its place.
    pub(super) fn discard(&self, refused: &Token) {
        self.state.lock().token.take_if(|held| held.fetch == refused.fetch);
    }

    fn record(&self, fetched: Result<(String, SystemTime), BoxError>) -> Result<Token, String> {
        let mut state = self.state.lock();
        state.fetches += 1;
        let failure = match fetched.and_then(|(text, expiry)| token(&text, expiry, state.fetches)) {
            Ok(token) => {
                state.failure = None;
                return Ok(state.token.insert(token).clone());
            }
            Err(error) => format!("cannot get a token: {}", WithCauses(&*error)),
        };
        state.failure = Some(failure.clone());
        let Some(mut token) = state.unexpired() else { return Err(failure) };
        // The next try is halfway to the expiry, so that not every request waits for a provider that is down.
        let now = Instant::now();
        token.refresh_at = now + token.expires_at.saturating_duration_since(now) / 2;
        state.token = Some(token.clone());
        drop(state);
        log(LogLevel::Warn, None, format_args!("{failure}; the last one has not yet expired"));
        Ok(token)
    }
}

fn token(text: &str, expiry: SystemTime, fetch: u64) -> Result<Token, BoxError> {
    let header = HeaderValue::from_str(&format!("Bearer {text}")).ok();
    let mut header = header
        .filter(|_| !text.trim().is_empty())
        .ok_or("it is empty, or holds a control character")?;
    header.set_sensitive(true);
    let lifetime =
        expiry.duration_since(SystemTime::now()).unwrap_or_default().min(MAX_TOKEN_LIFETIME);
    let now = Instant::now();
    Ok(Token { header, fetch, refresh_at: now + lifetime * 4 / 5, expires_at: now + lifetime })
}
