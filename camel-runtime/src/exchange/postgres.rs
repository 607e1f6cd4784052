//! The user's way into a transaction on `PostgreSQL`.

use tokio_postgres::Client;

use crate::{CamelError, Exchange};

impl Exchange {
    /// The `PostgreSQL` connection of the `transaction` or `transactional` block that the exchange is
    /// in. What runs on it is committed at the end of the block. Do not commit or roll back yourself.
    ///
    /// # Errors
    /// Outside such a block, or if the server is away.
    pub async fn transaction(&self) -> Result<&Client, CamelError> {
        crate::backends::postgres::client_of(self).await
    }
}
