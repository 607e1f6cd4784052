//! The user's way into a transaction on `PostgreSQL`.

use tokio_postgres::Client;

use crate::{CamelError, Exchange};

impl Exchange {
    /// The `PostgreSQL` connection of the `transaction` or `transactional` block that the exchange is
    /// in. What runs on it is committed at the end of the block. Do not commit or roll back yourself.
    ///
    /// # Errors
    /// Outside such a block, if its store is on a pool of sqlx, or if the server is away.
    pub async fn transaction(&self) -> Result<&Client, CamelError> {
        crate::backends::postgres::client_of(self).await
    }

    /// As [`transaction`](Self::transaction), for a store that is on a pool of sqlx. `begin()` on the
    /// connection makes a savepoint.
    ///
    /// ```
    /// use camel_runtime::{prelude::*, sqlx};
    ///
    /// async fn book(exchange: &mut Exchange) -> Result<(), BoxError> {
    ///     let cents: i64 = exchange.input.headers.parse("cents")?;
    ///     let mut transaction = exchange.sqlx_transaction().await?;
    ///     sqlx::query("INSERT INTO ledger VALUES ($1)").bind(cents).execute(&mut *transaction).await?;
    ///     Ok(())
    /// }
    /// ```
    ///
    /// # Errors
    /// Outside such a block, if its store is not on such a pool, if the last result has not been
    /// dropped, or if the server is away.
    #[cfg(feature = "sqlx")]
    pub async fn sqlx_transaction(&self) -> Result<crate::SqlxTransaction<'_>, CamelError> {
        crate::backends::postgres::sqlx_transaction_of(self).await
    }
}
