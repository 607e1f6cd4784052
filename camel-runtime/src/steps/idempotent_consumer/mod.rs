mod gate;
mod keys;
mod stored_key;
mod transactional;

pub use keys::IdempotentKeys;

use std::time::Duration;

use gate::Gate;

use super::argument::RepositoryChoice;
use super::{Step, StepResult};
use crate::exchange::keys::{HeldKey, Progress};
use crate::expression::Expression;
use crate::setup::Resolved;
use crate::telemetry::meter::Count;
use crate::{Exchange, IdempotentRepository, Setup, Text};

const DUPLICATE: Text = Text::from_static("CamelDuplicateMessage");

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
    /// The twin waits, and then is a duplicate or takes over.
    Wait,
    /// The twin is handed back at once.
    Fail,
    /// The twin is a duplicate, even if the first then fails.
    Skip,
}

/// `MAY_TRANSACT` spares the others its code, and the copy of the message that a retry of a whole
/// transaction needs.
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
        /// What a twin does while its key is in flight: `Wait` (the default), `Fail` or `Skip`.
        in_flight: InFlight;
        /// How long a twin waits before it fails. The default is twice the lease.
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

    fn prepare(&mut self, setup: &mut Setup) {
        self.key.prepare_key(setup);
        self.gate.set(Gate::prepare(&self.options, setup));
        let store = transactional::prepare(self.gate.get().ok(), &self.options, setup);
        setup.in_transaction(store, |setup| self.block.prepare(setup));
        self.on_duplicate.prepare(setup);
    }

    #[inline]
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let key = stored_key::stored_key(self.options.namespace.as_ref(), self.key.key(exchange)?);
        let index = if MAY_TRANSACT && self.options.transactional {
            let (gate, block) = (self.gate.get()?, &self.block as &dyn super::sequence::ErasedStep);
            if Box::pin(transactional::run(gate, &self.options, &key, block, exchange)).await? {
                return Ok(());
            }
            None
        } else {
            self.gate.get()?.enter(&self.options, &key, exchange).await?
        };
        if index.is_none() {
            self.gate.get()?.meter.count(Count::Duplicates);
            exchange.set_property(DUPLICATE, true);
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
        }
        if index.is_some() {
            // An earlier consumer's verdict is not this one's.
            exchange.remove_property(&DUPLICATE);
        }
        if exchange.may_go_back && replay(index, exchange) {
            return Ok(());
        }
        let first_record = exchange.may_go_back.then(|| exchange.ledger.debts().payloads.count());
        let mut inside = InsideBlock { exchange, index };
        if S::NEVER_WAITS {
            self.block.run_now(inside.exchange)?;
        } else {
            self.block.run(inside.exchange).await?;
        }
        if let Some((index, first_record)) = index.zip(first_record) {
            inside.exchange.keep_result_of(index, first_record);
        }
        if let Some(held) = inside.held() {
            held.progress =
                if self.options.completion_eager { Progress::Due } else { Progress::Finished };
            if self.options.completion_eager {
                // If this fails the key stays due, and settling tries again and reports it.
                _ = Box::pin(held.confirm()).await;
            }
        }
        Ok(())
    }
}

/// True if the block had finished before a retry, and the exchange is now as it left it.
fn replay(index: Option<usize>, exchange: &mut Exchange) -> bool {
    let result = index.and_then(|index| {
        let held = exchange.ledger.debts().keys.get_mut(index)?;
        held.result.clone().filter(|_| std::mem::take(&mut held.is_to_be_replayed))
    });
    result.map(|result| exchange.resume_from(&result)).is_some()
}

/// Marks the key failed unless the block is left in good order.
struct InsideBlock<'a> {
    exchange: &'a mut Exchange,
    /// `None` for a duplicate, which holds no key.
    index: Option<usize>,
}

impl InsideBlock<'_> {
    #[inline]
    fn held(&mut self) -> Option<&mut HeldKey> {
        self.exchange.ledger.debts().keys.get_mut(self.index?)
    }
}

impl Drop for InsideBlock<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(held) = self.held().filter(|held| held.progress == Progress::Working) {
            held.progress = Progress::Failed;
        }
    }
}
