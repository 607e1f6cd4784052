//! Handing calls to the thread that owns the file, and waiting for their answers.

use std::fmt;
use std::path::Path;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redb::Error;
use tokio::sync::oneshot;

use super::owner::{Call, Leases, Owner, Request};
use super::tables::Tables;
use crate::CamelError;

const MAX_WAIT: Duration = Duration::from_mins(1);
/// Closing takes a sync or two. A disk that hangs must not hold up the caller's thread for good.
const MAX_CLOSING: Duration = Duration::from_secs(10);

struct Pending<F, T> {
    work: Option<F>,
    result: Option<T>,
    reply: oneshot::Sender<Result<T, CamelError>>,
}

impl<T: Send, F: FnOnce(&mut Tables<'_>, &mut Leases) -> Result<T, Error> + Send> Call
    for Pending<F, T>
{
    fn run(&mut self, tables: &mut Tables<'_>, leases: &mut Leases) -> Result<(), Error> {
        // A caller that has gone must not take a payload with it.
        let work = self.work.take().filter(|_| !self.reply.is_closed());
        self.result = work.map(|work| work(tables, leases)).transpose()?;
        Ok(())
    }

    fn answer(self: Box<Self>, outcome: Result<(), &CamelError>) {
        let Self { result, reply, .. } = *self;
        _ = reply
            .send(outcome.map_err(Clone::clone).and_then(|()| result.ok_or(CamelError::Cancelled)));
    }
}

pub(super) struct Worker {
    pub(super) name: String,
    /// Each caller has one request in it, so the callers are its bound.
    requests: Option<Sender<Request>>,
    /// Disconnected when the thread has closed the file. `None` until the file is open, so that a
    /// caller who gives up on opening does not wait for the check.
    closed: Mutex<Option<Receiver<()>>>,
}

impl Worker {
    pub(super) async fn start(path: &Path) -> Result<Self, CamelError> {
        let name = format!("redb:{}", path.display());
        let failure = |error| CamelError::repository(&name, error);
        let (requests, inbox) = channel();
        let (open, closed) = channel();
        // It may be opened again, after the process has changed its folder.
        let owner = Owner::new(name.clone(), std::path::absolute(path).map_err(failure)?, inbox);
        let serve = move || {
            owner.serve();
            drop(open);
        };
        std::thread::Builder::new().name("camel-redb".into()).spawn(serve).map_err(failure)?;
        let worker = Self { name, requests: Some(requests), closed: Mutex::default() };
        // With no limit, since the check takes as long as the file is large.
        worker.ask(false, |_, _| Ok(())).await?;
        *worker.closed.lock() = Some(closed);
        Ok(worker)
    }

    /// For work that changes nothing in the file. It sees only what has been synced.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Tables<'_>, &mut Leases) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, CamelError> {
        self.in_time(self.ask(false, |tables, leases| work(tables, leases))).await
    }

    /// Answers once the work is on the disk.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tables<'_>, &mut Leases) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, CamelError> {
        self.in_time(self.ask(true, work)).await
    }

    async fn in_time<T>(
        &self,
        answer: impl Future<Output = Result<T, CamelError>>,
    ) -> Result<T, CamelError> {
        let began = Instant::now();
        let mut answer = std::pin::pin!(answer);
        // By the real clock, since a test that has paused time would not wait for the disk.
        while began.elapsed() < MAX_WAIT {
            if let Ok(answer) = tokio::time::timeout(Duration::from_secs(1), &mut answer).await {
                return answer;
            }
        }
        Err(CamelError::repository(
            &self.name,
            format!("the disk gave no answer within {MAX_WAIT:?}"),
        ))
    }

    async fn ask<T: Send + 'static>(
        &self,
        writes: bool,
        work: impl FnOnce(&mut Tables<'_>, &mut Leases) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, CamelError> {
        let (reply, answer) = oneshot::channel();
        if let Some(requests) = &self.requests {
            _ = requests.send(Request {
                writes,
                call: Box::new(Pending { work: Some(work), result: None, reply }),
            });
        }
        answer.await.map_err(|_| CamelError::repository(&self.name, "its thread has ended"))?
    }
}

/// Waits for the file to be closed, so that it can be opened again at once.
impl Drop for Worker {
    fn drop(&mut self) {
        self.requests = None;
        _ = self.closed.get_mut().as_ref().map(|closed| closed.recv_timeout(MAX_CLOSING));
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
