//! Handing calls to the thread that owns the file, and waiting for their answers.

use std::fmt;
use std::path::Path;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redb::Error;
use tokio::sync::oneshot;

use super::file_thread::{Call, FileThread, Leases, Request};
use super::tables::Tables;
use crate::CamelError;

const MAX_WAIT: Duration = Duration::from_mins(1);
/// How long a drop waits for the file to close. The limit keeps a hung disk from blocking the
/// caller's thread for ever.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

struct Pending<F, T> {
    work: Option<F>,
    result: Option<T>,
    reply: oneshot::Sender<Result<T, CamelError>>,
}

impl<T: Send, F: FnOnce(&mut Tables<'_>, &mut Leases) -> Result<T, Error> + Send> Call
    for Pending<F, T>
{
    fn run(&mut self, tables: &mut Tables<'_>, leases: &mut Leases) -> Result<(), Error> {
        // The work is skipped if its caller has gone, since a payload that it took would be lost.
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
    /// The channel is unbounded, but each caller has at most one request in it.
    requests: Option<Sender<Request>>,
    /// This channel disconnects when the thread has closed the file. It is `None` until the file is
    /// open, so that a caller who gives up on opening does not wait for the integrity check.
    closed: Mutex<Option<Receiver<()>>>,
}

impl Worker {
    pub(super) async fn start(path: &Path) -> Result<Self, CamelError> {
        let name = format!("redb:{}", path.display());
        let failure = |error| CamelError::repository(&name, error);
        let (requests, inbox) = channel();
        let (open, closed) = channel();
        // The path is made absolute, since the file may be reopened after the working directory has
        // changed.
        let file_thread =
            FileThread::new(name.clone(), std::path::absolute(path).map_err(failure)?, inbox);
        let serve = move || {
            file_thread.serve();
            drop(open);
        };
        std::thread::Builder::new().name("camel-redb".into()).spawn(serve).map_err(failure)?;
        let worker = Self { name, requests: Some(requests), closed: Mutex::default() };
        // Opening has no timeout, since the integrity check reads the whole file.
        worker.ask(false, |_, _| Ok(())).await?;
        *worker.closed.lock() = Some(closed);
        Ok(worker)
    }

    /// Runs work that changes nothing in the file. It sees only what has been synced.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Tables<'_>, &mut Leases) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, CamelError> {
        self.in_time(self.ask(false, |tables, leases| work(tables, leases))).await
    }

    /// Runs work that may change the file, and returns once the change is synced.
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
        // The limit goes by the real clock, since paused time in a test would pass it before the
        // disk answers.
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
        _ = self.closed.get_mut().as_ref().map(|closed| closed.recv_timeout(CLOSE_TIMEOUT));
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
