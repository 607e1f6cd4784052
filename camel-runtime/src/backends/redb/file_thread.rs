//! The thread that owns the file. Calls that come together share one transaction and one sync.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use redb::{Database, Error};

use super::file::{self, Fault, IfMissing};
use super::tables::Tables;
use crate::backend::catch_panic;
use crate::backend::durable::effect::without_effect;
use crate::{CamelError, LeaseOwner};

const MAX_GROUP: usize = 4096;
const SWEEP_EVERY: Duration = Duration::from_secs(1);
const REOPEN_EVERY: Duration = Duration::from_secs(1);

/// How long to wait for a caller that has just been answered, and so is likely to call again.
const LINGER: Duration = Duration::from_micros(300);

const MAX_GATHERING: Duration = Duration::from_millis(2);

/// Leases are kept only in memory. One process has the file at a time, so none can outlive that
/// process.
pub(super) type Leases = HashMap<Vec<u8>, (LeaseOwner, Instant)>;

pub(super) trait Call: Send {
    fn run(&mut self, tables: &mut Tables<'_>, leases: &mut Leases) -> Result<(), Error>;

    fn answer(self: Box<Self>, outcome: Result<(), &CamelError>);
}

pub(super) struct Request {
    pub(super) writes: bool,
    pub(super) call: Box<dyn Call>,
}

pub(super) struct FileThread {
    name: String,
    path: PathBuf,
    if_missing: IfMissing,
    /// The open database, or else the error that closed it and when opening was last tried.
    database: Result<Database, (CamelError, Option<Instant>)>,
    leases: Leases,
    inbox: Receiver<Request>,
}

/// The calls that wait for a commit.
#[derive(Default)]
struct Group {
    calls: Vec<Box<dyn Call>>,
    sweeps: bool,
    /// How many calls to wait for before committing: as many as the last group had.
    awaited: usize,
    /// Until this is set, a failure aborts the transaction and leaves the file as it was.
    is_committing: bool,
}

impl FileThread {
    pub(super) fn new(name: String, path: PathBuf, inbox: Receiver<Request>) -> Self {
        Self {
            name,
            path,
            if_missing: IfMissing::Create,
            database: Err((CamelError::NotRunning, None)),
            leases: Leases::new(),
            inbox,
        }
    }

    /// Serves requests until every sender is dropped. The first request opens the file.
    pub(super) fn serve(mut self) {
        let mut next_sweep = Instant::now() + SWEEP_EVERY;
        let mut answered = 0;
        loop {
            let eager = (answered > 1).then(|| linger(&self.inbox)).flatten();
            let wait =
                || self.inbox.recv_timeout(next_sweep.saturating_duration_since(Instant::now()));
            let mut first = match eager.map_or_else(wait, Ok) {
                Err(RecvTimeoutError::Disconnected) => return,
                received => received.ok(),
            };
            let mut group = Group {
                calls: Vec::new(),
                sweeps: next_sweep <= Instant::now(),
                awaited: answered,
                is_committing: false,
            };
            let outcome =
                catch_panic(|| self.commit(&mut first, &mut group)).unwrap_or_else(|panic| {
                    Err(self.close(Fault::Store(Error::Corrupted(panic.to_string()))))
                });
            let outcome =
                if group.is_committing { outcome } else { outcome.map_err(without_effect) };
            if group.sweeps {
                next_sweep = Instant::now()
                    + if matches!(outcome, Ok(true)) { Duration::ZERO } else { SWEEP_EVERY };
            }
            answered = group.calls.len();
            for call in group.calls.into_iter().chain(first.map(|first| first.call)) {
                call.answer(outcome.as_ref().map(drop));
            }
        }
    }

    /// Closes the file, since after an error redb refuses every call until the file is opened
    /// again.
    fn close(&mut self, fault: Fault) -> CamelError {
        let error = fault.explain(&self.name);
        self.database = Err((error.clone(), Some(Instant::now())));
        error
    }

    /// Runs and commits one group of calls. It returns whether more expired values remain.
    fn commit(
        &mut self,
        first: &mut Option<Request>,
        group: &mut Group,
    ) -> Result<bool, CamelError> {
        if matches!(&self.database, Err((_, tried)) if tried.is_none_or(|tried| tried.elapsed() >= REOPEN_EVERY))
        {
            let if_missing = std::mem::replace(&mut self.if_missing, IfMissing::Fail);
            let opened = file::open(&self.path, if_missing);
            self.database = Ok(opened.map_err(|fault| self.close(fault))?);
        }
        let Self { database, leases, inbox, .. } = self;
        let database = database.as_ref().map_err(|(error, _)| error.clone())?;
        run_group(database, leases, inbox, first, group).map_err(|error| self.close(error.into()))
    }
}

/// Spins briefly for the next request. Sleeping and being woken would cost more than a call does.
fn linger(inbox: &Receiver<Request>) -> Option<Request> {
    let began = Instant::now();
    loop {
        match inbox.try_recv() {
            Err(_) if began.elapsed() < LINGER => std::thread::yield_now(),
            received => return received.ok(),
        }
    }
}

fn run_group(
    database: &Database,
    leases: &mut Leases,
    inbox: &Receiver<Request>,
    first: &mut Option<Request>,
    group: &mut Group,
) -> Result<bool, Error> {
    let transaction = database.begin_write()?;
    let mut tables = Tables::open(&transaction)?;
    let mut reads = 0;
    let began = Instant::now();
    // Reads are answered as they come, before anything is written.
    for _ in 0..MAX_GROUP {
        let waits = group.calls.len() < group.awaited.max(reads)
            && began.elapsed() < MAX_GATHERING
            && group.awaited.max(reads) > 1;
        let next = || if waits { linger(inbox) } else { inbox.try_recv().ok() };
        let Some(Request { writes, call }) = first.take().or_else(next) else { break };
        group.calls.push(call);
        if let Some(call) = group.calls.last_mut().filter(|_| !writes) {
            call.run(&mut tables, leases)?;
            group.calls.pop().into_iter().for_each(|call| call.answer(Ok(())));
            reads += 1;
        }
    }
    group.calls.iter_mut().try_for_each(|call| call.run(&mut tables, leases))?;
    let has_more = group.sweeps && tables.sweep()?;
    if group.sweeps {
        let now = Instant::now();
        leases.retain(|_, (_, until)| *until > now);
    }
    let has_changed = tables.has_changed;
    let confirmed = std::mem::take(&mut tables.confirmed);
    drop(tables);
    if has_changed {
        group.is_committing = true;
        transaction.commit()?;
    } else {
        transaction.abort()?;
    }
    for name in confirmed {
        leases.remove(&name);
    }
    Ok(has_more)
}
