//! A transaction in memory: a list of writes, which a commit applies and a rollback cuts short.

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::Server;
use crate::repository::{Transaction, check_key_count};
use crate::{CamelError, LeaseOwner, MemoryIdempotentRepository};

/// An open transaction of a [`DatabaseStub`](crate::DatabaseStub).
pub struct StubTransaction {
    server: Arc<Server>,
    /// Who holds its keys.
    pub(super) owner: LeaseOwner,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    writes: Vec<Write>,
    /// For each mark, how many writes came before it.
    marks: Vec<usize>,
    /// The keys that would each be a lock on the server.
    counted: HashSet<[String; 3]>,
}

enum Write {
    Key(Arc<MemoryIdempotentRepository>, String),
    OnCommit(Box<dyn FnOnce() + Send>),
}

impl StubTransaction {
    pub(super) fn new(server: Arc<Server>) -> Self {
        Self { server, owner: LeaseOwner::unique(), state: Mutex::default() }
    }

    /// The same transaction, if it is of a stubbed database.
    pub fn of(transaction: &dyn Transaction) -> Option<&Self> {
        (transaction as &dyn Any).downcast_ref()
    }

    /// Runs `effect` when the transaction commits, unless it has been rolled back to before now.
    pub fn on_commit(&self, effect: impl FnOnce() + Send + 'static) {
        self.state.lock().writes.push(Write::OnCommit(Box::new(effect)));
    }

    /// Counts a key of an outbox or a repository, which `purpose` and `scope` name.
    ///
    /// # Errors
    /// If the transaction has more keys than a real one takes.
    pub fn count_key(&self, purpose: &str, scope: &str, key: &str) -> Result<(), CamelError> {
        let counted = &mut self.state.lock().counted;
        counted.insert([purpose, scope, key].map(str::to_owned));
        check_key_count(counted.len())
    }

    pub(super) fn is_on(&self, server: &Server) -> bool {
        self.server.id == server.id
    }

    pub(super) fn has_key(&self, keys: &Arc<MemoryIdempotentRepository>, key: &str) -> bool {
        self.state.lock().writes.iter().any(
            |write| matches!(write, Write::Key(table, held) if Arc::ptr_eq(table, keys) && held == key),
        )
    }

    pub(super) fn add_key(&self, keys: &Arc<MemoryIdempotentRepository>, key: &str) {
        self.state.lock().writes.push(Write::Key(Arc::clone(keys), key.to_owned()));
    }

    /// Undoes all writes but the first `kept`.
    fn undo_after(&self, kept: usize) {
        let State { writes, marks, .. } = &mut *self.state.lock();
        for mark in marks {
            *mark = kept.min(*mark);
        }
        for write in writes.drain(kept..) {
            if let Write::Key(keys, key) = write {
                keys.release_now(&key, self.owner);
            }
        }
    }
}

#[async_trait]
impl Transaction for StubTransaction {
    fn mark(&self) -> usize {
        let State { writes, marks, .. } = &mut *self.state.lock();
        marks.push(writes.len());
        marks.len() - 1
    }

    fn forget(&self, depth: usize) {
        self.state.lock().marks.truncate(depth);
    }

    async fn roll_back_to(&self, depth: usize) -> Result<(), CamelError> {
        let kept = self.state.lock().marks.get(depth).copied();
        if let Some(kept) = kept {
            self.undo_after(kept);
        }
        Ok(())
    }

    fn broken_by(&self, _: &CamelError) -> Option<CamelError> {
        None
    }

    async fn keep_alive(&self) -> CamelError {
        std::future::pending().await
    }

    async fn commit(&self) -> Result<(), CamelError> {
        self.server.allow_commit().inspect_err(|_| self.undo_after(0))?;
        let State { writes, .. } = std::mem::take(&mut *self.state.lock());
        // Keys go last, so that a duplicate is acknowledged only once the effects can be seen.
        let mut held = Vec::new();
        for write in writes {
            match write {
                Write::Key(keys, key) => held.push((keys, key)),
                Write::OnCommit(effect) => effect(),
            }
        }
        for (keys, key) in held {
            keys.confirm_now([(key.as_str(), keys.hash(&key))]);
        }
        Ok(())
    }

    async fn roll_back(&self) {
        self.undo_after(0);
    }
}

impl Drop for StubTransaction {
    fn drop(&mut self) {
        self.undo_after(0);
    }
}
