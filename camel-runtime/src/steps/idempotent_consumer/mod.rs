mod gate;
mod in_window;
mod keys;
mod stored_key;
pub(super) mod transactional;

pub use keys::IdempotentKeys;

use std::time::Duration;

use gate::Gate;

use super::argument::RepositoryChoice;
use super::{Step, StepResult};
use crate::exchange::DUPLICATE;
use crate::expression::Expression;
use crate::settle::{BlockId, Entry};
use crate::setup::Resolved;
use crate::telemetry::meter::Count;
use crate::{Exchange, ExchangeId, IdempotentRepository, Setup, Text};

/// Runs its block once for each key. A duplicate skips it, and goes on after the block with the
/// property `CamelDuplicateMessage`.
///
/// ```
/// # camel_runtime::doc_route! { "7" => "new",
/// .idempotent_consumer(body()) { .set_body("new") }
/// .on_duplicate() { .log("dropped a duplicate") }
/// # }
/// ```
pub fn idempotent_consumer<K: Expression, S: Step>(
    key: K,
    block: S,
) -> IdempotentConsumer<K, S, ()> {
    let options = Options {
        repository: RepositoryChoice::MEMORY,
        namespace: None,
        eager: true,
        completion_eager: false,
        skip_duplicate: true,
        remove_on_failure: true,
        lease: Duration::from_secs(30),
        in_flight: InFlight::Wait,
        max_wait: None,
        transactional: false,
    };
    IdempotentConsumer { key, block, on_duplicate: (), options, gate: Resolved::pending() }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InFlight {
    /// The second exchange waits, and then is a duplicate or takes over.
    Wait,
    /// The second exchange is handed back at once.
    Fail,
    /// The second exchange is a duplicate, even if the first then fails.
    Skip,
}

/// `MAY_TRANSACT` is true only if the route gives the option `transactional`. Other consumers are
/// spared its code, and the copy of the message that a retry of a whole transaction needs.
pub struct IdempotentConsumer<K, S, D, const MAY_TRANSACT: bool = false> {
    key: K,
    block: S,
    on_duplicate: D,
    options: Options,
    gate: Resolved<Gate>,
}

#[allow(clippy::struct_excessive_bools)]
struct Options {
    repository: RepositoryChoice<dyn IdempotentRepository>,
    namespace: Option<Text>,
    eager: bool,
    completion_eager: bool,
    skip_duplicate: bool,
    remove_on_failure: bool,
    lease: Duration,
    in_flight: InFlight,
    max_wait: Option<Duration>,
    transactional: bool,
}

impl Options {
    fn wait_limit(&self) -> Duration {
        self.max_wait.unwrap_or(self.lease.saturating_mul(2))
    }
}

macro_rules! options {
    ($($(#[$doc:meta])+ $option:ident: $type:ty;)+) => {$(
        $(#[$doc])+
        #[must_use]
        pub fn $option(mut self, $option: $type) -> Self {
            self.options.$option = $option.into();
            self
        }
    )+};
}

impl<K, S, D, const MAY_TRANSACT: bool> IdempotentConsumer<K, S, D, MAY_TRANSACT> {
    options! {
        /// A registered name, or an `Arc` of a repository. The default is `"memory"`.
        repository: RepositoryChoice<dyn IdempotentRepository>;
        /// Keeps this consumer's keys apart from those of others on the repository.
        namespace: Text;
        /// Whether the key is leased on entering the block. The default is true.
        eager: bool;
        /// Whether the key is done at the end of the block, not of the exchange. The default is false.
        completion_eager: bool;
        /// Whether a duplicate skips the block. The default is true.
        skip_duplicate: bool;
        /// Whether a failure frees the key for a retry. The default is true.
        remove_on_failure: bool;
        /// How long a dead worker's key stays in flight. The default is 30 seconds.
        lease: Duration;
        /// What an exchange does while another holds its key: `Wait` (the default), `Fail` or `Skip`.
        in_flight: InFlight;
        /// How long it waits for that key before it fails. The default is twice the lease.
        max_wait: Duration;
    }

    /// Runs the block in one `PostgreSQL` transaction that also records the key. The default is false.
    pub fn transactional(self, transactional: bool) -> IdempotentConsumer<K, S, D, true> {
        let Self { key, block, on_duplicate, options, gate } = self;
        IdempotentConsumer {
            key,
            block,
            on_duplicate,
            options: Options { transactional, ..options },
            gate,
        }
    }

    /// Runs for each duplicate.
    pub fn on_duplicate<N: Step>(
        self,
        on_duplicate: N,
    ) -> IdempotentConsumer<K, S, N, MAY_TRANSACT> {
        let Self { key, block, options, gate, .. } = self;
        IdempotentConsumer { key, block, on_duplicate, options, gate }
    }
}

impl<K: Expression, S: Step, D: Step, const MAY_TRANSACT: bool> Step
    for IdempotentConsumer<K, S, D, MAY_TRANSACT>
{
    const RUNS_USER_CODE: bool = MAY_TRANSACT;
    const HAS_STAGES: bool = true;

    fn prepare(&mut self, setup: &mut Setup) {
        self.key.prepare_key(setup);
        // An open transaction holds locks and a connection, so it must not wait for its turn. A duplicate
        // that is not skipped runs the two blocks against the order of their text.
        let has_stages = !self.options.transactional && self.options.skip_duplicate;
        setup.with_stages(setup.stage().is_some() && has_stages, |setup| {
            self.gate.set(Gate::prepare(&self.options, setup));
            let store = transactional::prepare(self.gate.get().ok(), &self.options, setup);
            setup.in_transaction(store, |setup| setup.branch(|setup| self.block.prepare(setup)));
            setup.branch(|setup| self.on_duplicate.prepare(setup));
        });
    }

    #[inline]
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let key =
            stored_key::stored_key(self.options.namespace.as_ref(), self.key.unique_key(exchange)?);
        let gate = self.gate.get()?;
        let entry = if MAY_TRANSACT && self.options.transactional {
            let block = &self.block as &dyn super::sequence::ErasedStep;
            if Box::pin(transactional::run(gate, &self.options, &key, block, exchange)).await? {
                return Ok(());
            }
            Entry::Duplicate
        } else if let Some(stage) = gate.stage {
            Box::pin(gate.enter_in_window(stage, &self.options, &key, exchange)).await?
        } else if let Some(entry) = gate.enter_at_once(&self.options, &key, exchange) {
            entry
        } else {
            gate.enter(&self.options, &key, exchange).await?
        };
        let block = match entry {
            Entry::Replayed => return Ok(()),
            Entry::Run(block) => {
                // An earlier consumer may have set the property, but the message is new to this
                // one.
                exchange.remove_property(&DUPLICATE);
                Some(block)
            }
            Entry::Duplicate => {
                gate.meter.count(Count::Duplicates);
                exchange.mark_as_duplicate();
                if !self.options.skip_duplicate {
                    exchange.input.headers.insert(DUPLICATE, true);
                }
                if D::NEVER_WAITS {
                    self.on_duplicate.run_now(exchange)?;
                } else {
                    self.on_duplicate.run(exchange).await?;
                }
                if self.options.skip_duplicate {
                    return Ok(());
                }
                None
            }
        };
        let mut inside = InsideBlock { id: exchange.id(), exchange, block };
        if S::NEVER_WAITS {
            self.block.run_now(inside.exchange)?;
        } else {
            self.block.run(inside.exchange).await?;
        }
        inside.exchange.after_user_code(inside.id, Ok(()))?;
        if let Some(block) = inside.block.take()
            && inside.exchange.finish_block(block, gate.consumer.rules)
        {
            Box::pin(inside.exchange.confirm_early(block)).await;
        }
        Ok(())
    }

    /// This is `run` for a store in memory, blocks that never wait and the usual options.
    #[inline]
    fn try_now(&self, exchange: &mut Exchange) -> Option<StepResult> {
        if MAY_TRANSACT || !S::NEVER_WAITS || !D::NEVER_WAITS {
            return None;
        }
        let gate = self.gate.get().ok()?;
        let Options { namespace, skip_duplicate, completion_eager, .. } = &self.options;
        let is_usual = *skip_duplicate && !completion_eager && gate.stage.is_none();
        // If the key is in flight or cannot be read, `run` evaluates it again.
        if !is_usual || gate.consumer.store.memory.is_none() || !self.key.is_repeatable() {
            return None;
        }
        let key = stored_key::stored_key(namespace.as_ref(), self.key.unique_key(exchange).ok()?);
        Some(match gate.enter_at_once(&self.options, &key, exchange)? {
            Entry::Replayed => Ok(()),
            Entry::Run(block) => self.run_block_now(block, gate, exchange),
            Entry::Duplicate => {
                gate.meter.count(Count::Duplicates);
                exchange.mark_as_duplicate();
                self.on_duplicate.run_now(exchange)
            }
        })
    }
}

impl<K, S: Step, D, const MAY_TRANSACT: bool> IdempotentConsumer<K, S, D, MAY_TRANSACT> {
    #[inline]
    fn run_block_now(&self, block: BlockId, gate: &Gate, exchange: &mut Exchange) -> StepResult {
        exchange.remove_property(&DUPLICATE);
        let mut inside = InsideBlock { id: exchange.id(), exchange, block: Some(block) };
        self.block.run_now(inside.exchange)?;
        inside.exchange.after_user_code(inside.id, Ok(()))?;
        inside.block = None;
        inside.exchange.finish_block(block, gate.consumer.rules);
        Ok(())
    }
}

/// Tells the ledger if the block is left by an error, a panic or a cancellation.
struct InsideBlock<'a> {
    exchange: &'a mut Exchange,
    /// If a step replaces the exchange, `block` means nothing in the new one's ledger.
    id: ExchangeId,
    /// `None` for a duplicate, which holds no key, and once the block has ended well.
    block: Option<BlockId>,
}

impl Drop for InsideBlock<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(block) = self.block.filter(|_| self.exchange.id() == self.id) {
            self.exchange.fail_block(block);
        }
    }
}
