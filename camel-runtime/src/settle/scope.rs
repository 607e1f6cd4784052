//! Scopes: the one way in which a step changes an exchange for a while, or takes back a block's work.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::Handled;
use super::keys::Consumer;
use super::ledger::{Next, Pending, Stamp};
use super::transaction::{HandlerRules, Mark};
use crate::exchange::{Attempts, Snapshot, StepAttempts};
use crate::repository::Transaction;
use crate::{CamelError, Exchange, Location, Message, Text};

/// What a scope takes back if it is abandoned. Each includes the ones before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Restore {
    /// The scope cannot be abandoned: what its block did stands, even after an error.
    Nothing,
    /// The keys and payloads of its block, and of the block's children.
    Ledger,
    Message,
    /// The properties and private claim checks too, so that the block can be retried.
    Exchange,
}

/// An exchange while it is inside a block.
///
/// Dropping the scope abandons it, unless it was [kept](Self::keep). So a block that is cancelled,
/// or that panics, is taken back just as one that is given up on purpose. Whatever the scope has
/// changed for the block's sake is restored in either case.
pub(crate) struct Scope<'a> {
    exchange: &'a mut Exchange,
    opened: Stamp,
    saved: Saved,
    is_kept: bool,
    mark: Option<Mark>,
    outer: Outer,
}

enum Saved {
    Nothing,
    Message(Message),
    Exchange(Snapshot),
}

/// How the exchange was outside the scope.
struct Outer {
    floor: Stamp,
    depth: u8,
    is_retryable: bool,
    is_recoverable: bool,
    /// Few scopes change these.
    rare: Option<Box<RarelyChanged>>,
}

#[derive(Default)]
struct RarelyChanged {
    error: Option<OuterError>,
    attempts: Option<Attempts>,
    finally: Option<OutsideFinally>,
    transaction: Option<OuterTransaction>,
    step_attempts: Option<StepAttempts>,
}

struct OuterError(Option<CamelError>);

struct OutsideFinally {
    stopped: bool,
    /// Where the block failed and what a policy made of that, if it did fail.
    failure: Option<(&'static Location, Option<Handled>)>,
}

struct OuterTransaction(Option<Arc<dyn Transaction>>, HandlerRules);

impl<'a> Scope<'a> {
    #[inline(always)]
    pub(crate) fn open(exchange: &'a mut Exchange, restore: Restore) -> Self {
        let mut outer = Outer {
            floor: Stamp::default(),
            depth: exchange.depth,
            is_retryable: exchange.is_retryable,
            is_recoverable: exchange.is_recoverable,
            rare: None,
        };
        let mut opened = Stamp::default();
        if let Some(pending) = exchange.ledger.get_mut() {
            opened = pending.next_stamp();
            outer.floor = pending.payloads.floor;
            if restore != Restore::Nothing {
                pending.payloads.floor = opened;
            }
        }
        if restore == Restore::Exchange
            && let Some(attempts) = StepAttempts::begin(exchange)
        {
            outer.rare.get_or_insert_default().step_attempts = Some(attempts);
        }
        let saved = match restore {
            Restore::Nothing | Restore::Ledger => Saved::Nothing,
            Restore::Message => Saved::Message(exchange.input.clone()),
            Restore::Exchange => Saved::Exchange(exchange.snapshot()),
        };
        exchange.is_retryable |= restore == Restore::Exchange;
        Self { exchange, opened, saved, is_kept: restore == Restore::Nothing, mark: None, outer }
    }

    /// For a step that may go on after an error in the block. In a transaction it marks a place for
    /// [`Self::recover_transaction`] to go back to.
    #[inline]
    pub(crate) fn recoverable(mut self) -> Self {
        self.make_recoverable();
        self
    }

    /// The same, for a path that cannot afford to move the scope.
    #[inline]
    pub(crate) fn make_recoverable(&mut self) {
        self.mark = self.exchange.mark_transaction();
        self.exchange.is_recoverable = true;
    }

    pub(super) fn opened(&self) -> Stamp {
        self.opened
    }

    /// What the block did stands.
    #[inline]
    pub(crate) fn keep(&mut self) {
        self.is_kept = true;
    }

    /// The same, except that the message is restored. It returns the one that the block made.
    pub(crate) fn keep_and_swap_message(mut self) -> Message {
        self.keep();
        match std::mem::replace(&mut self.saved, Saved::Nothing) {
            Saved::Message(original) => std::mem::replace(&mut self.exchange.input, original),
            Saved::Nothing | Saved::Exchange(_) => self.exchange.input.clone(),
        }
    }

    /// Restores what the scope saved, and marks the block's entries for undoing.
    pub(crate) fn abandon(self) {
        drop(self);
    }

    /// Takes the block back so that it can run again in this scope. False if it must not, in which
    /// case the message is left as the block left it.
    pub(crate) async fn go_back(&mut self) -> bool {
        let is_restored = matches!(self.saved, Saved::Exchange(_));
        if let Some(pending) = self.exchange.ledger.get_mut() {
            if pending.payloads.is_in_doubt() {
                return false;
            }
            if is_restored {
                pending.abandon_since(self.opened);
            }
            if pending.has_abandoned && pending.undo_abandoned(Next::Retry).await.is_err() {
                return false;
            }
        }
        if let Saved::Exchange(snapshot) = &self.saved {
            self.exchange.restore(snapshot);
            if let Some(attempts) =
                self.outer.rare.as_mut().and_then(|it| it.step_attempts.as_mut())
            {
                attempts.retry(self.exchange);
            }
        }
        self.exchange.stopped = false;
        true
    }

    /// Undoes what the block, which failed with `error`, wrote in a transaction. It returns an
    /// outage if only a new transaction can help, which nothing inside the transaction may handle.
    pub(crate) async fn recover_transaction(&self, error: &CamelError) -> Result<(), CamelError> {
        Mark::recover(self.mark.as_ref(), error).await
    }

    /// The block is another route, called through `direct:`.
    #[inline]
    pub(crate) fn in_call(self) -> Self {
        self.exchange.depth += 1;
        self
    }

    /// The block sees `error` as [`Exchange::error`].
    pub(crate) fn handling(mut self, error: &CamelError) -> Self {
        let outer = self.exchange.failure().handling.replace(error.clone());
        self.rare().error = Some(OuterError(outer));
        self
    }

    /// The present error goes on after the block, so what has been tried for it must outlast any
    /// failure of the block's own.
    pub(crate) fn keeping_attempts(mut self) -> Self {
        self.rare().attempts = Some(self.exchange.failure().attempts);
        self
    }

    /// The block is a `do_finally`, which runs even if the exchange has stopped or has been handled.
    pub(crate) fn finally(mut self, error: Option<&CamelError>) -> Self {
        let stopped = std::mem::take(&mut self.exchange.stopped);
        let failure =
            error.map(|_| (self.exchange.location, self.exchange.failure().ending.take()));
        if stopped || failure.is_some() {
            self.rare().finally = Some(OutsideFinally { stopped, failure });
        }
        match error {
            Some(error) => self.handling(error).keeping_attempts(),
            None => self,
        }
    }

    /// The block runs in this transaction, or in none.
    pub(crate) fn in_transaction(mut self, transaction: Option<Arc<dyn Transaction>>) -> Self {
        let pending = self.exchange.ledger.open();
        let outer = std::mem::replace(&mut pending.transaction, transaction);
        let rules = pending.handlers;
        let holds_up_transaction = rules.holds_up_transaction || outer.is_some();
        pending.handlers = HandlerRules { deferred_at: None, holds_up_transaction };
        self.rare().transaction = Some(OuterTransaction(outer, rules));
        self
    }

    /// As [`Self::in_transaction`], for a block that [defers its handlers](Exchange::defers_handlers).
    #[cfg(feature = "postgres")]
    pub(crate) fn in_transaction_before_handlers(self, transaction: Arc<dyn Transaction>) -> Self {
        let scope = self.in_transaction(Some(transaction));
        scope.exchange.ledger.open().handlers.deferred_at = Some(scope.exchange.depth);
        scope
    }

    /// The block's transaction has been committed with this key, so the block will not run again.
    pub(crate) fn note_committed(&mut self, consumer: &Consumer, key: &Text) {
        if let Some(pending) = self.exchange.ledger.get_mut() {
            pending.payloads.note_committed(self.opened, &consumer.store, key);
        }
    }

    fn rare(&mut self) -> &mut RarelyChanged {
        self.outer.rare.get_or_insert_default()
    }

    #[cold]
    fn take_back(&mut self) {
        if let Some(pending) = self.exchange.ledger.get_mut() {
            pending.abandon_since(self.opened);
        }
        match std::mem::replace(&mut self.saved, Saved::Nothing) {
            Saved::Nothing => {}
            Saved::Message(message) => self.exchange.input = message,
            Saved::Exchange(snapshot) => self.exchange.restore(&snapshot),
        }
    }
}

impl RarelyChanged {
    fn restore(self, exchange: &mut Exchange) {
        if let Some(attempts) = self.step_attempts {
            attempts.end(exchange);
        }
        if let Some(OuterError(error)) = self.error {
            exchange.failure().handling = error;
        }
        if let Some(attempts) = self.attempts {
            exchange.failure().attempts = attempts;
        }
        match self.finally {
            Some(OutsideFinally { stopped, failure: Some((location, ending)) }) => {
                exchange.stopped = stopped;
                exchange.location = location;
                let failure = exchange.failure();
                failure.ending = ending.or(failure.ending.take());
            }
            Some(OutsideFinally { stopped, failure: None }) => exchange.stopped |= stopped,
            None => {}
        }
        if let Some(OuterTransaction(transaction, rules)) = self.transaction {
            let pending = exchange.ledger.open();
            pending.transaction = transaction;
            pending.handlers = rules;
        }
    }
}

impl Drop for Scope<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_kept {
            self.take_back();
        }
        if let Some(pending) = self.exchange.ledger.get_mut() {
            pending.payloads.floor = self.outer.floor;
        }
        self.exchange.depth = self.outer.depth;
        self.exchange.is_retryable = self.outer.is_retryable;
        self.exchange.is_recoverable = self.outer.is_recoverable;
        if let Some(rare) = self.outer.rare.take() {
            rare.restore(self.exchange);
        }
    }
}

impl Deref for Scope<'_> {
    type Target = Exchange;

    #[inline]
    fn deref(&self) -> &Exchange {
        self.exchange
    }
}

impl DerefMut for Scope<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Exchange {
        self.exchange
    }
}

/// A message as it entered a route that has a `dead_letter`.
#[derive(Clone)]
pub(crate) struct RouteEntry {
    message: Message,
    opened: Stamp,
    /// How many `direct:` calls deep the route was entered.
    pub(crate) depth: u8,
}

impl Scope<'_> {
    /// Ends a scope that saved the message and was opened around a whole route. What the route did
    /// stands for now, because settling will undo it if the message becomes a dead letter.
    pub(crate) fn into_route_entry(mut self) -> RouteEntry {
        self.keep();
        let message = match std::mem::replace(&mut self.saved, Saved::Nothing) {
            Saved::Message(message) => message,
            Saved::Nothing | Saved::Exchange(_) => self.exchange.input.clone(),
        };
        RouteEntry { message, opened: self.opened, depth: self.outer.depth }
    }
}

impl RouteEntry {
    /// Whether the exchange has joined a batch since it entered the route.
    pub(crate) fn has_joined_batch(&self, exchange: &Exchange) -> bool {
        exchange.ledger.get().is_some_and(|pending| {
            pending.batches.has_joined_since(self.opened) || !pending.cancelled_children.is_empty()
        })
    }

    /// The message, which is going out as a dead letter. If it is a ticket, its payload stays.
    pub(crate) fn into_dead_letter(self, failed: &mut Exchange) -> Message {
        if let Some(pending) = failed.ledger.get_mut() {
            pending.payloads.keep_tickets_of(self.opened);
        }
        self.message
    }
}

impl Exchange {
    /// Finishes undoing what was abandoned, before a handler or a fallback runs in its place. After
    /// an error the handler must not run, since a ticket that it sent might have no payload.
    pub(crate) async fn undo_abandoned(&mut self) -> Result<(), CamelError> {
        self.undo_before(Next::Other).await
    }

    /// The same before steps after which the error goes on, and may still be retried.
    pub(crate) async fn undo_abandoned_for_now(&mut self) -> Result<(), CamelError> {
        self.undo_before(Next::Retry).await
    }

    async fn undo_before(&mut self, next: Next) -> Result<(), CamelError> {
        match self.ledger.get_mut().filter(|pending| pending.has_abandoned) {
            Some(pending) => Box::pin(Pending::undo_abandoned(pending, next)).await,
            None => Ok(()),
        }
    }
}
