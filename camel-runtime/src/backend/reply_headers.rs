//! The headers with which a broker's protocol ties a reply to its request.

use std::borrow::Cow;
use std::time::Duration;

use super::content_headers::ContentHeaders;
use crate::steps::claim_check::ticket::TICKET;
use crate::{Headers, Message, Text, Value};

/// The names that one protocol has for them.
pub struct ReplyHeaders {
    /// How the address of a requester's own reply queue starts, for a stub to make one up.
    pub temporary_prefix: &'static str,
    /// Where the reply is to go.
    pub address: &'static str,
    /// What a reply repeats of its request.
    pub correlation_id: &'static str,
    /// It stands in for a correlation id that a request lacks.
    pub message_id: &'static str,
    /// The sender's word for what kind of message this is.
    pub kind: &'static str,
    /// When the broker is to drop the message.
    pub expiry: &'static str,
    /// The value of `expiry` for a message that is sent now and lives this long.
    pub expiry_after: fn(Duration) -> Value,
    /// The headers that describe the body.
    pub content: ContentHeaders,
}

impl ReplyHeaders {
    /// Makes a request of a message. Some responders repeat the message id and others the correlation
    /// id, so both are `id`.
    pub(crate) fn mark_request(
        &self,
        headers: &mut Headers,
        id: &str,
        address: &str,
        timeout: Duration,
    ) {
        headers.insert(Text::from_static(self.address), address);
        headers.insert(Text::from_static(self.correlation_id), id);
        headers.insert(Text::from_static(self.message_id), id);
        headers.insert(Text::from_static(self.expiry), (self.expiry_after)(timeout));
    }

    /// Gives `message` the body and the headers of its reply. Of those that have a meaning to this
    /// library or to JMS it takes only the ones that describe the body, and a ticket. So the message
    /// keeps its id and its own reply address, whichever source it came from.
    pub(crate) fn take_reply(&self, reply: Message, message: &mut Message) {
        let http = ContentHeaders::HTTP;
        let about_body = [self.kind, self.content.media_type, self.content.encoding];
        for name in about_body.into_iter().chain([http.media_type, http.encoding]) {
            message.headers.remove(name);
        }
        let is_taken = |name: &str| {
            let starts_with = |prefix: &str| {
                name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
            };
            !["jms", "camel"].into_iter().any(starts_with)
                || about_body.into_iter().chain([TICKET]).any(|it| it.eq_ignore_ascii_case(name))
        };
        message.headers.overlay(&reply.headers, is_taken);
        message.body = reply.body;
    }

    /// Makes secrets of a request's reply address and expiry, so that its responder can read them and
    /// passes neither on. What it sends would otherwise expire after the requester has been told that it
    /// is accepted, or be answered first by another route.
    pub(crate) fn withhold(&self, request: &mut Headers) {
        for name in [self.address, self.expiry] {
            if let Some(value) = request.remove(name) {
                request.append_secret(Text::from_static(name), value);
            }
        }
    }

    /// For a sink: removes a reply address or an expiry that is secret. A sink reads these two by name,
    /// which finds secrets too.
    pub fn remove_withheld(&self, headers: &mut Cow<'_, Headers>) {
        for name in [self.address, self.expiry] {
            if headers.get(name).is_some()
                && headers.iter().all(|(ordinary, _)| !ordinary.eq_ignore_ascii_case(name))
            {
                headers.to_mut().remove(name);
            }
        }
    }

    /// The reply address of a message, if it is a request.
    pub(crate) fn address_of<'a>(&self, request: &'a Headers) -> Option<&'a str> {
        request.get(self.address)?.as_str().filter(|address| !address.is_empty())
    }

    /// The correlation id that the reply to this request must have.
    pub(crate) fn correlation_of<'a>(&self, request: &'a Headers) -> Option<&'a Value> {
        let given = |name| request.get(name).filter(|id| id.as_str() != Some(""));
        given(self.correlation_id).or_else(|| given(self.message_id))
    }

    /// Makes a reply of what the step `reply` has chosen. A pattern in its `headers` may have brought
    /// along the request's id, expiry and reply address, and two responders that read each other's
    /// reply addresses would never stop.
    pub(crate) fn mark_reply(&self, headers: &mut Headers, correlation_id: Option<&Value>) {
        for name in [self.address, self.correlation_id, self.message_id, self.expiry] {
            headers.remove(name);
        }
        if let Some(id) = correlation_id {
            headers.insert(Text::from_static(self.correlation_id), id.clone());
        }
        // The step puts its `content_type` under the name that HTTP has for it.
        let in_http = ContentHeaders::HTTP.media_type;
        if headers.received().all(|(name, _)| !name.eq_ignore_ascii_case(in_http))
            && let Some(media_type) = headers.remove(in_http)
        {
            headers.insert(Text::from_static(self.content.media_type), media_type);
        }
    }
}
