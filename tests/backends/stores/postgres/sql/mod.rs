//! The steps `sql` and `transaction`, and `sql:` sources.

mod source;
mod statements;
mod stubs;
mod transactions;
mod values;

use camel_runtime::prelude::*;
use support::servers::Postgres;

use super::{Shop, context};

impl Shop {
    async fn with(tables: &str) -> Option<Self> {
        let shop = Self::open().await?;
        shop.column(tables).await;
        Some(shop)
    }

    async fn column(&self, sql: &str) -> Vec<String> {
        Postgres::column(&self.url, sql).await
    }
}

/// Why a context with this route does not start.
async fn refusal(store: &PostgresStore, route: Route) -> String {
    let context = context(store);
    context.add_route(route).unwrap();
    context.start().await.unwrap_err().to_string()
}

#[track_caller]
fn assert_says(text: &impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{text}");
}
