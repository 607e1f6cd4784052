//! Sends a sink's request, with its token and through its redirects, to the network or to a stub.

use std::sync::Arc;
use std::time::Duration;

use ::http::StatusCode;
use ::http::header::{AUTHORIZATION, LOCATION};
use reqwest::{Client, Request, Response, Url};
use tokio::time::Instant;

use super::redirects::{MAX_REDIRECTS, location, next_request};
use super::request::Plan;
use super::response::Responses;
use super::stub::StubbedServer;
use super::tokens::Tokens;
use crate::CamelError;

/// All that a sink resolves at `start()`, but for its connections.
pub(super) struct Caller {
    pub(super) uri: String,
    pub(super) plan: Plan,
    /// The first whose base contains a URL is the one for it.
    pub(super) tokens: Vec<Arc<Tokens>>,
    pub(super) follows_redirects: bool,
    pub(super) responses: Responses,
}

pub(super) enum Transport<'a, 'b> {
    Network(&'a Client),
    Stub(&'a mut StubbedServer<'b>),
}

/// Why a request has no response.
pub(super) enum Failure {
    Network(reqwest::Error),
    Other(CamelError),
}

/// The last response, or the failure to get it.
pub(super) struct Followed {
    pub(super) response: Result<Response, Failure>,
    /// Whether a server has said, with 303, that it has done what an unsafe method asked. Whatever
    /// fails after that, the request must not be sent again.
    pub(super) is_done: bool,
}

impl Transport<'_, '_> {
    async fn execute(&mut self, request: Request) -> Result<Response, Failure> {
        match self {
            Self::Network(pool) => pool.execute(request).await.map_err(Failure::Network),
            Self::Stub(server) => Box::pin(server.execute(request)).await.map_err(Failure::Other),
        }
    }
}

impl Caller {
    /// Sends the request and, if the sink does so, follows its redirects within the request's timeout.
    /// The time that it takes to get a token does not count.
    pub(super) async fn follow(
        &self,
        transport: &mut Transport<'_, '_>,
        mut request: Request,
    ) -> Followed {
        let mut time_left = self.plan.timeout;
        let mut is_done = false;
        let mut redirects_left = if self.follows_redirects { MAX_REDIRECTS } else { 0 };
        loop {
            // The copy has no token, since the next URL may lie under another base.
            let copy = (redirects_left > 0).then(|| request.try_clone()).flatten();
            let is_safe = request.method().is_safe();
            let response = self.send_with_token(transport, request, &mut time_left).await;
            let redirected = response.as_ref().ok().zip(copy);
            let next = redirected.and_then(|(it, copy)| next_request(copy, it, &self.plan.address));
            let Some(next) = next else { return Followed { response, is_done } };
            is_done |= !is_safe && next.method().is_safe();
            request = next;
            redirects_left -= 1;
        }
    }

    /// A 401 says that the server has done nothing, so any request can be repeated with a fresh token.
    async fn send_with_token(
        &self,
        transport: &mut Transport<'_, '_>,
        mut request: Request,
        time_left: &mut Duration,
    ) -> Result<Response, Failure> {
        let Some(tokens) = self.tokens.iter().find(|it| it.base.contains(request.url())) else {
            return self.send(transport, request, time_left).await;
        };
        let mut repeat = request.try_clone();
        loop {
            let token = match transport {
                Transport::Stub(_) => None,
                Transport::Network(_) => Some(
                    tokens
                        .get(self.plan.timeout)
                        .await
                        .map_err(|why| Failure::Other(CamelError::unavailable(&self.uri, why)))?,
                ),
            };
            request.headers_mut().remove(AUTHORIZATION);
            request.headers_mut().extend(token.iter().map(|it| (AUTHORIZATION, it.header.clone())));
            let response = self.send(transport, request, time_left).await?;
            match repeat.take().filter(|_| response.status() == StatusCode::UNAUTHORIZED) {
                Some(again) => request = again,
                None => return Ok(response),
            }
            if let Some(refused) = &token {
                tokens.discard(refused);
            }
        }
    }

    async fn send(
        &self,
        transport: &mut Transport<'_, '_>,
        mut request: Request,
        time_left: &mut Duration,
    ) -> Result<Response, Failure> {
        let url: Url = request.url().clone();
        *request.timeout_mut() = Some(*time_left);
        let began = Instant::now();
        let mut response = transport.execute(request).await?;
        *time_left = time_left.saturating_sub(began.elapsed());
        let resolved =
            location(&response).and_then(|it| self.plan.address.resolved_location(&url, it));
        if let Some(resolved) = resolved.and_then(|it| it.try_into().ok()) {
            response.headers_mut().insert(LOCATION, resolved);
        }
        Ok(response)
    }
}
