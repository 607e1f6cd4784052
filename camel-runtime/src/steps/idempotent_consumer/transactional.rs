//! `transactional = true`: the block and its key in one transaction, committed at the block's end.

use std::sync::Arc;

use tokio::time::Instant;

use super::gate::{FIRST_POLL, Gate, MAX_POLL};
use super::{DUPLICATE, InFlight, Options};
use crate::engine::task::contain_panic;
use crate::exchange::Mark;
use crate::repository::{Transaction, Transactions};
use crate::steps::StepResult;
use crate::steps::sequence::ErasedStep;
use crate::telemetry::meter::Count;
use crate::{CamelError, Claim, Exchange, Setup, Text};

/// The store in whose transaction the block runs, if any.
pub(super) fn prepare(gate: Option<&Gate>, options: &Options, setup: &mut Setup) -> Option<usize> {
    let store =
        gate?.store.transactions().filter(|_| options.transactional).map(Transactions::store);
    setup.bind_to(store, "its key would not be rolled back with the rest; make it `transactional` too, on the same store");
    if options.transactional && store.is_none() {
        setup.fault("`transactional = true` needs a `repository` of a `PostgresStore`");
    }
    if options.transactional
        && !(options.eager && options.skip_duplicate && options.remove_on_failure)
    {
        setup.fault("`transactional = true` needs `eager`, `skip_duplicate` and `remove_on_failure` to be true");
    }
    store
}

enum Entry {
    Own(Arc<dyn Transaction>),
    /// Within the transaction of a block around it.
    Joined(Option<Mark>),
}

/// False for a duplicate.
pub(super) async fn run(
    gate: &Gate,
    options: &Options,
    key: &Text,
    block: &dyn ErasedStep,
    exchange: &mut Exchange,
) -> Result<bool, Box<CamelError>> {
    let Some(entry) = enter(gate, options, key, exchange).await? else { return Ok(false) };
    exchange.remove_property(&DUPLICATE);
    let result = match entry {
        Entry::Own(transaction) => run_in(&transaction, block, exchange).await,
        Entry::Joined(mark) => match contain_panic(block.run(exchange)).await {
            Err(error) => {
                Err(Mark::recover(mark.as_ref(), &error).await.map_or_else(Box::new, |()| error))
            }
            Ok(()) => Ok(()),
        },
    };
    gate.store.wake_twins(key);
    result.map(|()| true)
}

async fn enter(
    Gate { store, meter, .. }: &Gate,
    options: &Options,
    key: &Text,
    exchange: &Exchange,
) -> Result<Option<Entry>, CamelError> {
    let transactions = store.transactions().ok_or(CamelError::NotRunning)?;
    let max_wait = options.max_wait.unwrap_or(options.lease.saturating_mul(2));
    let (began, watch, mut poll) = (Instant::now(), store.watch(key), FIRST_POLL);
    loop {
        let settled = watch.settled();
        let answer = match (exchange.ledger.transaction(), exchange.mark()) {
            (None, _) => transactions.begin(key, options.lease).await?.map(Entry::Own),
            (Some(outer), mark) => match transactions.join(&**outer, key).await? {
                Claim::Acquired => Ok(Entry::Joined(mark)),
                other => Err(other),
            },
        };
        let left = max_wait.saturating_sub(began.elapsed());
        match (answer, options.in_flight) {
            (Ok(entry), _) => {
                if poll > FIRST_POLL {
                    meter.count(Count::LeaseTakeovers);
                }
                return Ok(Some(entry));
            }
            (Err(Claim::Done), _) | (_, InFlight::Skip) => return Ok(None),
            // A twin holds no connection while it waits.
            (_, InFlight::Wait) if !left.is_zero() => {
                _ = tokio::time::timeout(poll.min(left), settled).await;
            }
            _ => return Err(CamelError::KeyInFlight(key.to_string().into())),
        }
        poll = (poll * 2).min(MAX_POLL);
    }
}

async fn run_in(
    transaction: &Arc<dyn Transaction>,
    block: &dyn ErasedStep,
    exchange: &mut Exchange,
) -> StepResult {
    /// Takes the transaction from the exchange, even if the block is cancelled.
    struct Inside<'a>(&'a mut Exchange);
    impl Drop for Inside<'_> {
        fn drop(&mut self) {
            self.0.ledger.debts().transaction = None;
        }
    }

    exchange.ledger.debts().transaction = Some(Arc::clone(transaction));
    let inside = Inside(exchange);
    let result = tokio::select! {
        biased;
        result = contain_panic(block.run(inside.0)) => result,
        lost = transaction.keep_alive() => Err(lost.into()),
    };
    let Err(error) = result else { return Ok(transaction.commit().await?) };
    let error = transaction.broken_by(&error).map_or(error, Box::new);
    transaction.roll_back().await;
    Err(error)
}
