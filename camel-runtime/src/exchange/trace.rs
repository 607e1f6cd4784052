//! W3C trace context. It is kept beside the message, so that no step can lose it.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use super::Exchange;
use crate::{Headers, Text, Value};

const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";
/// The length of a version 00 `traceparent`. Later versions may only append to it.
const PARENT_LENGTH: usize = 55;
const MAX_STATE: usize = 512;

pub(crate) struct TraceContext {
    parent: Text,
    state: Option<Text>,
}

impl TraceContext {
    /// A trace that starts here, marked as sampled.
    pub(crate) fn root() -> Self {
        let [high, low, span] = [0, 1, 2].map(|part| RandomState::new().hash_one(part).max(1));
        Self { parent: format!("00-{high:016x}{low:016x}-{span:016x}-01").into(), state: None }
    }

    pub(crate) fn from_headers(headers: &Headers) -> Option<Self> {
        fn text(value: &Value) -> Option<&str> {
            value.as_str().or_else(|| str::from_utf8(value.as_bytes()?).ok())
        }

        let parent = text(headers.get(PARENT)?)?;
        let states: Vec<&str> = headers.get_all(STATE).filter_map(text).collect();
        Self::parse(parent, Some(&states.join(",")))
    }

    pub(crate) fn from_carrier(carrier: &HashMap<String, String>) -> Option<Self> {
        Self::parse(carrier.get(PARENT)?, carrier.get(STATE).map(String::as_str))
    }

    fn parse(parent: &str, state: Option<&str>) -> Option<Self> {
        let (known, rest) = parent.trim().split_at_checked(PARENT_LENGTH)?;
        let fields: Vec<&str> = known.split('-').collect();
        let [version, trace, span, _] = fields[..] else { return None };
        let is_hex =
            |field: &&str| field.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        let is_valid = fields.iter().map(|field| field.len()).eq([2, 32, 16, 2])
            && fields.iter().all(is_hex)
            && version != "ff"
            && (rest.is_empty() || (version != "00" && rest.starts_with('-')))
            && [trace, span].iter().all(|id| id.bytes().any(|digit| digit != b'0'));
        let state = state.filter(|state| {
            (1..=MAX_STATE).contains(&state.len())
                && state.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        });
        is_valid.then(|| Self {
            parent: format!("00{}", &known[2..]).into(),
            state: state.map(Text::from),
        })
    }

    pub(crate) fn trace_id(&self) -> &str {
        &self.parent[3..35]
    }

    pub(crate) fn to_carrier(&self) -> HashMap<String, String> {
        let state = self.state.iter().map(|state| (STATE, state));
        let all = state.chain([(PARENT, &self.parent)]);
        all.map(|(name, value)| (name.to_owned(), value.to_string())).collect()
    }
}

impl Exchange {
    #[inline]
    pub(crate) fn trace(&self) -> Option<&Arc<TraceContext>> {
        self.extras.as_ref()?.trace.as_ref()
    }

    pub(crate) fn set_trace(&mut self, trace: Arc<TraceContext>) {
        self.extras.get_or_insert_default().trace = Some(trace);
    }

    #[inline]
    pub(crate) fn continue_trace_of(&mut self, other: &Self) {
        if let Some(trace) = other.trace() {
            self.set_trace(Arc::clone(trace));
        }
    }

    /// Writes the trace context into the headers of a message that is leaving the process.
    pub(crate) fn put_trace_in_headers(&mut self) {
        let Some(trace) = self.trace().cloned() else { return };
        let headers = &mut self.input.headers;
        headers.insert(Text::from_static(PARENT), trace.parent.clone());
        match &trace.state {
            Some(state) => headers.insert(Text::from_static(STATE), state.clone()),
            None => headers.remove(STATE),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::TraceContext;

    const ID: &str = "0123456789abcdef0123456789abcdef";

    #[test]
    fn only_a_well_formed_parent_is_continued() {
        let parse =
            |text: String| TraceContext::parse(&text, None).map(|trace| trace.parent.to_string());
        let good = format!("00-{ID}-00000000000000a1-01");
        assert_eq!(parse(good.clone()), Some(good.clone()));
        assert_eq!(parse(format!("7f-{ID}-00000000000000a1-01-more")), Some(good.clone()));
        for bad in [
            format!("{good}-more"),
            format!("ff-{ID}-00000000000000a1-01"),
            format!("00-{ID}-0000000000000000-01"),
            format!("00-{}-00000000000000a1-01", "0".repeat(32)),
            format!("00-{ID}0-0000000000000a1-01"),
            format!("00-{ID}-00000000000000a1-0é"),
            good.to_uppercase(),
            String::new(),
        ] {
            assert_eq!(parse(bad.clone()), None, "{bad}");
        }
        assert!(parse(TraceContext::root().parent.to_string()).is_some());
    }

    #[test]
    fn a_state_that_no_header_could_hold_is_dropped() {
        let parent = format!("00-{ID}-00000000000000a1-01");
        let state = |state: &str| TraceContext::parse(&parent, Some(state)).unwrap().state;
        assert_eq!(state("a=1,b=2").as_deref(), Some("a=1,b=2"));
        assert!(state("a=1\r\nb").is_none() && state(&"a".repeat(513)).is_none());
    }
}
