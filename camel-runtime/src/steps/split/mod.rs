mod ahead;
pub(crate) mod items;

use std::sync::Arc;

use super::fan_out::{FanOut, Rules, fan_out_options};
use super::limits::{check_count, prepare_shared};
use crate::engine::activity::Activity;
use crate::engine::task::contain_panic;
use crate::format::{Part, Parts, Splitter};
use crate::setup::Resolved;
use crate::steps::sequence::Boxed;
use crate::steps::{Step, StepResult};
use crate::{Body, CamelError, Exchange, Message, Setup, Text};

/// The property that holds the number of a part of a `split`.
pub const SPLIT_INDEX: &str = "CamelSplitIndex";
pub(super) const SPLIT_LINE: &str = "CamelSplitLine";

/// Runs its block for each part of the message, and then goes on with the original.
///
/// ```
/// # camel_runtime::doc_route! { "a\nb" => r#"["0:a","1:b"]"#,
/// .split(lines(), collect = true) { .set_body("${exchangeProperty.CamelSplitIndex}:${body}") }
/// # }
/// ```
pub fn split<P: Splitter>(splitter: P, block: impl Step) -> Split<P> {
    Split {
        splitter,
        block: Arc::new(Boxed::new(block)),
        rules: Rules::DEFAULT,
        allows_empty: false,
        activity: Resolved::pending(),
    }
}

pub struct Split<P> {
    splitter: P,
    block: Arc<Boxed>,
    rules: Rules,
    allows_empty: bool,
    activity: Resolved<Arc<Activity>>,
}

impl<P> Split<P> {
    fan_out_options!();

    #[must_use]
    pub fn form(self, change: impl FnOnce(P) -> P) -> Self {
        Self { splitter: change(self.splitter), ..self }
    }

    /// How many parts run at once. The default is one, in order.
    #[must_use]
    pub fn threads(mut self, threads: usize) -> Self {
        self.rules.threads = threads;
        self
    }

    /// Whether a path that finds nothing gives no parts. By default it is an error, since a
    /// misspelt path would drop the whole message.
    #[must_use]
    pub fn allow_empty(mut self, allow_empty: bool) -> Self {
        self.allows_empty = allow_empty;
        self
    }
}

impl<P: Splitter> Step for Split<P> {
    fn prepare(&mut self, setup: &mut Setup) {
        check_count("`threads`", self.rules.threads, setup);
        self.splitter.prepare(setup);
        self.rules.describe(setup);
        setup.with_waiting(self.rules.waiting(), |setup| {
            setup.repeated(|setup| prepare_shared(&mut self.block, setup));
        });
        self.activity.set(Some(setup.activity()));
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let mut parts = self.splitter.open(exchange).await?;
        if let Some(what) = parts.not_found().filter(|_| !self.allows_empty) {
            let text = format!(
                "cannot split {what}; if a message may have no parts, add `allow_empty = true` to the `split`"
            );
            return Err(CamelError::InvalidMessage(text.into()).into());
        }
        if P::PARSES_TEXT && matches!(exchange.input.body, Body::Stream(_)) {
            parts = Box::new(ahead::ReadAhead::of(parts));
        }
        let fan_out = FanOut::new(exchange, &self.rules, self.activity.get()?, None).await;
        Box::pin(run_parts(parts, &self.block, fan_out)).await
    }
}

async fn run_parts(
    mut parts: Box<dyn Parts>,
    block: &Arc<Boxed>,
    mut fan_out: FanOut<'_>,
) -> StepResult {
    let mut some = Vec::new();
    let mut index = 0_u64;
    'parts: loop {
        // Parts that were read before an error still run, so `read` is checked after them.
        let read = contain_panic(parts.read_some(&mut some)).await;
        let is_over = some.is_empty();
        for Part { body, line, fault } in some.drain(..) {
            let headers = fan_out.parent.scope.input.headers.share();
            let mut child = fan_out.parent.child(Message { body, headers });
            child.set_property(Text::from_static(SPLIT_INDEX), index);
            match line {
                Some(line) => child.set_property(Text::from_static(SPLIT_LINE), line),
                None => parts.describe(index, &mut child),
            }
            if let Some(fault) = fault {
                child.failure().refusal = Some(*fault);
            }
            index += 1;
            if !fan_out.start(block, child).await {
                break 'parts;
            }
        }
        match read {
            Ok(()) if !is_over => continue,
            Ok(()) => {}
            Err(error) => fan_out.fail(error.into()),
        }
        break;
    }
    fan_out.finish().await
}

/// Fails a part that could not be read. The macro puts this step first in the block of a `split`,
/// so that the error arises where the route's policy can handle it.
pub struct CheckPart;

impl Step for CheckPart {
    const NEVER_WAITS: bool = true;

    #[inline]
    fn run_now(&self, exchange: &mut Exchange) -> StepResult {
        exchange.take_refusal().map_or(Ok(()), |fault| Err(fault.into()))
    }
}
