//! The same message to several steps or endpoints, each on a copy.

use std::sync::Arc;

use super::fan_out::{FanOut, Rules, fan_out_options};
use super::limits::prepare_shared;
use crate::engine::activity::Activity;
use crate::expression::Expression;
use crate::expression::fixed::Fixed;
use crate::setup::{Resolved, listing};
use crate::steps::failure::guard::guarded;
use crate::steps::sequence::Boxed;
use crate::steps::to::to;
use crate::steps::{Step, StepResult};
use crate::telemetry::logging::quoted;
use crate::{CamelError, Exchange, Setup, Sink, Text, Value};

const INDEX: Text = Text::from_static("CamelMulticastIndex");
const MAX_RECIPIENTS: usize = 1000;

/// Runs each step of its block on a copy of the exchange, and goes on with the last one's message.
///
/// ```
/// # camel_runtime::doc_route! { "a" => r#"["a1","a23"]"#,
/// .multicast(parallel = true, collect = true) {
///     .set_body("${body}1")
///     .pipeline() { .set_body("${body}2").set_body("${body}3") }
/// }
/// # }
/// ```
#[must_use]
pub fn multicast(branches: Vec<Boxed>) -> Multicast<Fixed> {
    let branches = branches.into_iter().map(|branch| (String::new(), Arc::new(branch))).collect();
    Multicast { chooser: None, branches, rules: Rules::DEFAULT, activity: Resolved::pending() }
}

/// Makes several steps one branch of a `multicast`.
pub fn pipeline<S: Step>(block: S) -> S {
    block
}

/// A `multicast` to those of the listed endpoints that the expression names: as URIs with commas
/// between, or as a JSON array.
///
/// ```
/// # camel_runtime::doc_route! { "log:sms" => "log:sms",
/// .recipient_list(body(), ["log:email", "log:sms"])
/// # }
/// ```
pub fn recipient_list<E: Expression>(chooser: E, listed: Vec<(String, Boxed)>) -> Multicast<E> {
    let branches = listed.into_iter().map(|(uri, send)| (uri, Arc::new(send))).collect();
    Multicast {
        chooser: Some(chooser),
        branches,
        rules: Rules::DEFAULT,
        activity: Resolved::pending(),
    }
}

pub fn recipient(sink: impl Sink) -> (String, Boxed) {
    (sink.uri(), Boxed::new(guarded(to(sink))))
}

pub struct Multicast<E> {
    chooser: Option<E>,
    branches: Vec<(String, Arc<Boxed>)>,
    rules: Rules,
    activity: Resolved<Arc<Activity>>,
}

impl<E: Expression> Multicast<E> {
    fan_out_options!();

    /// Runs the branches at once. The default is in order.
    #[must_use]
    pub fn parallel(mut self, parallel: bool) -> Self {
        self.rules.threads = if parallel { MAX_RECIPIENTS } else { 1 };
        self
    }

    /// The branches to run. Every recipient is looked up first, so that an unknown name fails the
    /// step before anything is sent.
    fn chosen(&self, exchange: &Exchange) -> Result<Vec<&Arc<Boxed>>, CamelError> {
        let Some(chooser) = &self.chooser else {
            return Ok(self.branches.iter().map(|(_, steps)| steps).collect());
        };
        let names: Vec<String> = match &*chooser.value(exchange)? {
            Value::Json(list) => list.deserialize()?,
            // Treating null as no recipients would let a misspelt header drop the message.
            Value::Null => {
                let text = format!(
                    "`{}` is missing; for no recipients, give an empty list",
                    chooser.shape()
                );
                return Err(CamelError::InvalidMessage(text.into()));
            }
            text => {
                text.displayed().split(',').take(MAX_RECIPIENTS + 1).map(str::to_owned).collect()
            }
        };
        if names.len() > MAX_RECIPIENTS {
            return Err(CamelError::LimitExceeded(
                format!("a message may name at most {MAX_RECIPIENTS} recipients").into(),
            ));
        }
        let find = |name: &str| {
            let listed = self.branches.iter().find(|(uri, _)| uri == name);
            listed.map(|(_, send)| send).ok_or_else(|| {
                let known = listing(self.branches.iter().map(|(uri, _)| uri));
                CamelError::InvalidMessage(
                    format!("the recipient {} is not one of {known}", quoted(name)).into(),
                )
            })
        };
        names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).map(find).collect()
    }
}

impl<E: Expression> Step for Multicast<E> {
    fn prepare(&mut self, setup: &mut Setup) {
        if let Some(chooser) = &mut self.chooser {
            chooser.prepare(setup);
        }
        self.rules.describe(setup);
        for (_, steps) in &mut self.branches {
            setup.with_waiting(self.rules.waiting(), |setup| {
                setup.branch(|setup| prepare_shared(steps, setup));
            });
        }
        self.activity.set(Some(setup.activity()));
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let chosen = self.chosen(exchange)?;
        let copies = Some(chosen.len());
        let mut fan_out = FanOut::new(exchange, &self.rules, self.activity.get()?, copies).await;
        for (index, steps) in chosen.into_iter().enumerate() {
            let mut child = fan_out.parent.child(fan_out.parent.scope.input.clone());
            child.set_property(INDEX, index);
            if !fan_out.start(steps, child).await {
                break;
            }
        }
        fan_out.finish().await
    }
}
