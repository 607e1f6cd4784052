//! Lending the connection of a block's transaction to a step.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use sqlx::PgConnection;
use tokio::sync::MappedMutexGuard;

use crate::backends::postgres::driver::AnySession;
use crate::backends::postgres::transaction::OpenTransaction;
use crate::{CamelError, Exchange};

/// The connection of a transactional block, from `Exchange::sqlx_transaction`. Pass `&mut *it` to a query.
///
/// Drop it before a long wait for anything else. While a step has it, the transaction is kept alive only
/// by that step's statements, so the server ends it after a pause of the block's `lease`.
pub struct SqlxTransaction<'a> {
    connection: MappedMutexGuard<'a, PgConnection>,
    _loan: Loan<'a>,
}

/// Clears the flag that says that the connection is lent.
struct Loan<'a>(&'a AtomicBool);

pub(crate) async fn sqlx_transaction_of(
    exchange: &Exchange,
) -> Result<SqlxTransaction<'_>, CamelError> {
    let open = OpenTransaction::around(exchange)?;
    let AnySession::Sqlx(session) = open.session() else {
        return Err(CamelError::configuration(
            "this block's store is not on a pool of sqlx; use `exchange.transaction()`, or make the store with `PostgresStore::from_sqlx`",
        ));
    };
    // Steps take turns in a transaction, so whoever has it is the caller, who would wait for ever.
    if session.is_lent.swap(true, Relaxed) {
        return Err(CamelError::configuration(
            "the transaction's connection is in use; drop the last result of `sqlx_transaction()` first",
        ));
    }
    let loan = Loan(&session.is_lent);
    open.prepare_for(exchange).await?;
    Ok(SqlxTransaction { connection: session.connection().await, _loan: loan })
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.0.store(false, Relaxed);
    }
}

impl Deref for SqlxTransaction<'_> {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.connection
    }
}

impl DerefMut for SqlxTransaction<'_> {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.connection
    }
}

impl fmt::Debug for SqlxTransaction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlxTransaction").finish_non_exhaustive()
    }
}
