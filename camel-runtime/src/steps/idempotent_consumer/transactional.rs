//! `transactional = true`: the block and its key in one transaction, committed at the block's end.

use std::sync::Arc;

use tokio::time::Instant;

use super::gate::{Gate, POLLS, without_thread};
use super::{DUPLICATE, InFlight, Options};
use crate::engine::task::contain_panic;
use crate::repository::{DatabaseId, Transaction, Transactions};
use crate::settle::{Mark, Restore, Scope};
use crate::steps::StepResult;
use crate::steps::sequence::ErasedStep;
use crate::telemetry::meter::Count;
use crate::{CamelError, Claim, Exchange, Setup, Text};

/// Checks the options, and returns the database in whose transaction the block runs, if any.
pub(super) fn prepare(
    gate: Option<&Gate>,
    options: &Options,
    setup: &mut Setup,
) -> Option<DatabaseId> {
    let store = gate?
        .consumer
        .store
        .transactions()
        .filter(|_| options.transactional)
        .map(Transactions::store);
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
    /// The key has joined the transaction of an enclosing block. A failure rolls back to the mark.
    Joined(Option<Mark>),
}

/// Runs the block in a transaction that records `key`. False, with nothing run, for a duplicate.
pub(super) async fn run(
    gate: &Gate,
    options: &Options,
    key: &Text,
    block: &dyn ErasedStep,
    exchange: &mut Exchange,
) -> Result<bool, Box<CamelError>> {
    let Some(entry) = enter(gate, options, key, exchange).await? else {
        exchange.note_done_key(&gate.consumer, key);
        return Ok(false);
    };
    exchange.remove_property(&DUPLICATE);
    let result = match entry {
        Entry::Own(transaction) => {
            let scope = Scope::open(exchange, Restore::Nothing);
            let mut scope = scope.in_transaction(Some(Arc::clone(&transaction)));
            let result = run_in(&transaction, block, &mut scope).await;
            result.inspect(|()| scope.note_committed(&gate.consumer, key))
        }
        Entry::Joined(mark) => run_joined(mark, block, exchange).await,
    };
    gate.consumer.store.wake_duplicates(key);
    result.map(|()| true)
}

async fn enter(
    Gate { consumer, meter, .. }: &Gate,
    options: &Options,
    key: &Text,
    exchange: &Exchange,
) -> Result<Option<Entry>, CamelError> {
    let transactions = consumer.store.transactions().ok_or(CamelError::NotRunning)?;
    let began = Instant::now();
    let watch = consumer.store.watch(key);
    let mut polls = 0;
    loop {
        let settled = watch.settled();
        let answer = match (exchange.open_transaction(), exchange.mark_transaction()) {
            (None, _) => transactions.begin(key, options.lease).await?.map(Entry::Own),
            (Some(outer), mark) => match transactions.join(&**outer, key).await? {
                Claim::Acquired => Ok(Entry::Joined(mark)),
                other => Err(other),
            },
        };
        let left = options.wait_limit().saturating_sub(began.elapsed());
        match (answer, options.in_flight) {
            (Ok(entry), _) => {
                if polls > 0 {
                    meter.count(Count::LeaseTakeovers);
                }
                return Ok(Some(entry));
            }
            (Err(Claim::Done), _) | (_, InFlight::Skip) => return Ok(None),
            // A concurrent duplicate holds no connection while it waits.
            (_, InFlight::Wait) if !left.is_zero() => {
                let wait = tokio::time::timeout(POLLS.wait(polls).min(left), settled);
                without_thread(exchange.slot(), wait).await;
            }
            _ => return Err(CamelError::KeyInFlight(key.to_string().into())),
        }
        polls = polls.saturating_add(1);
    }
}

/// Runs the block in the transaction of an enclosing one. A failure rolls back to the mark.
pub(in crate::steps) async fn run_joined(
    mark: Option<Mark>,
    block: &dyn ErasedStep,
    exchange: &mut Exchange,
) -> StepResult {
    let Err(error) = contain_panic(block.run(exchange)).await else { return Ok(()) };
    Err(Mark::recover(mark.as_ref(), &error).await.map_or_else(Box::new, |()| error))
}

/// Runs the block, and then commits or rolls back.
pub(in crate::steps) async fn run_in(
    transaction: &Arc<dyn Transaction>,
    block: &dyn ErasedStep,
    exchange: &mut Exchange,
) -> StepResult {
    let result = tokio::select! {
        biased;
        result = contain_panic(block.run(exchange)) => result,
        lost = transaction.keep_alive() => Err(lost.into()),
    };
    let Err(error) = result else { return Ok(transaction.commit().await?) };
    let outage = transaction.broken_by(&error);
    transaction.roll_back().await;
    // A step may hide why it failed, and then only the rollback finds that the connection is lost.
    Err(outage.or_else(|| transaction.broken_by(&error)).map_or(error, Box::new))
}
