//! A source that lists a folder or a bucket, and gives the route each item that it has not finished.
//!
//! An item is worked on under a lease on its name, so that no two processes have it at once. After
//! its exchange has succeeded it is either removed, or kept and remembered under a key for its
//! version. Only then is the lease released. So a process that gets the lease, and then finds the
//! item still there and not remembered, knows that it is unfinished.

mod items;
mod options;
mod taken;

pub use options::PollOptions;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use self::items::{Due, Items, Outcome};
use self::taken::{Handle, Taken};
use super::settler::Settler;
use super::{Ability, BoxFuture, MAX_BATCH_CALLS, SourceKeys, WithCauses, all_at_once, hex_digest};
use crate::{BoxError, CamelError, Exchange, Intake, KeyState, Message, Text};

/// What is polled.
pub trait Polled: Send + Sync + 'static {
    /// What a listing says of one version of an item.
    type Item: Send + Sync + 'static;
    /// What [`remove`](Self::remove) needs of an item that has been opened.
    type Opened: Send + Sync + 'static;

    /// Every item, in the order in which to take them.
    fn list(&self) -> impl Future<Output = Result<Listing<Self::Item>, BoxError>> + Send;

    /// Looks at the item afresh, and makes its message. An error stands for all items.
    fn open(
        &self,
        item: &Self::Item,
    ) -> impl Future<Output = Result<Opening<Self::Opened>, BoxError>> + Send;

    /// Deletes or moves an item that is not kept, unless it has changed. It may be called again.
    fn remove(&self, opened: &Self::Opened) -> impl Future<Output = Result<(), BoxError>> + Send;
}

/// The result of [`Polled::list`].
#[derive(Debug)]
pub struct Listing<T> {
    /// The items that may be taken.
    pub items: Vec<Listed<T>>,
    /// How many places could not be listed. Each counts as one item that cannot be read.
    pub unreadable: usize,
    /// How many more items count in the backlog, though they may not be taken.
    pub stalled: usize,
}

/// One item of a [`Listing`]. Its name and version are stored, so their text must never change.
#[derive(Debug)]
pub struct Listed<T> {
    /// What tells it from the other items, in every process.
    pub name: String,
    /// Text that changes when the item does.
    pub version: String,
    /// The rest of what is known of it.
    pub item: T,
}

/// The result of [`Polled::open`].
#[derive(Debug)]
pub enum Opening<T> {
    /// The item is as it was listed.
    Message(Message, T),
    /// It has gone or changed.
    Missing,
    /// It cannot be read, for this reason of its own. The source stays ready.
    Unreadable(String),
    /// It may not be read, and perhaps no other may. The source is unready, and tries the others.
    Forbidden(String),
}

/// Runs a [`Polled`] as a source. [`PollOptions::poller`] makes one.
pub struct Poller<P: Polled> {
    shared: Arc<Shared<P>>,
    settler: Arc<Settler<Shared<P>>>,
    poll: Duration,
    room: Arc<Semaphore>,
}

struct Shared<P: Polled> {
    polled: P,
    items: Arc<Items<P::Item>>,
    keys: SourceKeys,
    /// The digest of what names this folder or bucket in the repository.
    scope: String,
    keeps: bool,
}

impl<P: Polled> Shared<P> {
    /// This text is a stored format.
    fn lease_key(&self, name: &str) -> Text {
        format!("camel-reading\u{1f}{}/{name}", self.scope).into()
    }

    /// This text is a stored format.
    fn done_key(&self, due: &Due<P::Item>) -> String {
        let identity = format!("{}\0{}\0{}", self.scope, due.name, due.version);
        format!("camel-read\u{1f}{}", hex_digest(identity.as_bytes()))
    }

    /// Whether this version is remembered. If so, the repository is not asked about it again.
    async fn is_done(&self, due: &Due<P::Item>) -> Result<bool, CamelError> {
        let is_done =
            self.keeps && self.keys.leases().inspect(&self.done_key(due)).await? == KeyState::Done;
        if is_done {
            self.items.note(&due.name, Outcome::Remembered);
        }
        Ok(is_done)
    }
}

impl<P: Polled> Poller<P> {
    /// For the source's `run`. After each poll, `left_over` is told how many items have failed or
    /// cannot be read, or `None` if there are others to wait for.
    ///
    /// It ends when the route stops. A fault makes the source unready, and it goes on polling.
    pub async fn run(&self, intake: &Intake, left_over: impl Fn(Option<usize>) + Send + Sync) {
        let items = &self.shared.items;
        let polling = async {
            loop {
                let next = match self.poll_once(intake).await {
                    Ok(Polling::Stopped) => return,
                    Ok(Polling::Again(next)) => {
                        items.report_access();
                        left_over(items.left_over());
                        next
                    }
                    Err(error) => {
                        items.monitor.failed(Ability::Receive, WithCauses(&*error));
                        left_over(None);
                        None
                    }
                };
                let poll = Instant::now() + self.poll;
                let next = next.map_or(poll, |next| next.min(poll));
                if timeout_at(next, intake.stopping()).await.is_ok() {
                    return;
                }
            }
        };
        tokio::select! {
            biased;
            () = polling => {}
            never = self.settler.keep_retrying() => match never {},
        }
    }

    async fn poll_once(&self, intake: &Intake) -> Result<Polling, BoxError> {
        let items = &self.shared.items;
        let listing = self.shared.polled.list().await.inspect_err(|_| items.note_no_listing())?;
        let (due, next) = items.note_listing(listing);
        // After a restart nearly every item is remembered. Calls that wait together go to the
        // repository as one batch, and they need no lease.
        for some in due.chunks(MAX_BATCH_CALLS) {
            let mut look_ups: Vec<BoxFuture<'_, Result<(), CamelError>>> = Vec::new();
            for due in some.iter().filter(|due| due.is_new && self.shared.keeps) {
                look_ups.push(Box::pin(async { self.shared.is_done(due).await.map(drop) }));
            }
            all_at_once(look_ups).await?;
        }
        let mut retries_began = None;
        for due in due {
            // However many items keep failing, a new one waits for them no longer than for a poll.
            if due.is_retry && retries_began.get_or_insert_with(Instant::now).elapsed() > self.poll
            {
                return Ok(Polling::Again(Some(Instant::now())));
            }
            if items.is_waiting(&due.name)
                && let Some((exchange, taken)) = self.take(due).await?
            {
                let handle = Handle { taken, settler: Arc::clone(&self.settler) };
                if intake.deliver_exchange(exchange, handle).await.is_err() {
                    return Ok(Polling::Stopped);
                }
            }
        }
        Ok(Polling::Again(next))
    }

    /// `None` if the item is not this process's to work on.
    async fn take(&self, due: Due<P::Item>) -> Result<Option<(Exchange, Taken<P>)>, BoxError> {
        let Shared { polled, items, keys, .. } = &*self.shared;
        let room = Arc::clone(&self.room).acquire_owned().await?;
        let Some(key) = keys.claim(self.shared.lease_key(&due.name)).await? else {
            return Ok(None);
        };
        if !self.shared.is_done(&due).await? {
            // An item that fails each time must not come first at the next poll.
            let opening = polled.open(&due.item).await;
            let outcome =
                match opening.inspect_err(|_| items.note(&due.name, Outcome::NotOpened))? {
                    Opening::Message(message, opened) => {
                        let mut exchange = Exchange::new(message);
                        key.cover(&mut exchange);
                        return Ok(Some((exchange, Taken::new(items, due, opened, key, room))));
                    }
                    Opening::Missing => Outcome::Missing,
                    Opening::Unreadable(problem) => Outcome::Unreadable(problem),
                    Opening::Forbidden(problem) => Outcome::Forbidden(problem),
                };
            items.note(&due.name, outcome);
        }
        key.release().await;
        Ok(None)
    }
}

/// How one poll has ended.
enum Polling {
    /// It has the time at which an item is due, if that should not wait for the next poll.
    Again(Option<Instant>),
    Stopped,
}
