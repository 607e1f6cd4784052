use std::sync::Arc;

use camel_runtime::Leases;
use camel_runtime::prelude::*;
use redb::{Database, TableDefinition};

use crate::{new_key, rate, rounds, route_rate};

fn commit_one_key(database: &Database) -> Result<(), BoxError> {
    let transaction = database.begin_write()?;
    transaction
        .open_table(TableDefinition::<&str, u64>::new("keys"))?
        .insert(new_key().as_str(), 0)?;
    Ok(transaction.commit()?)
}

pub async fn compare() -> Result<(), BoxError> {
    // Not the system's temporary folder, which may be memory.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let open = async |name: &str| {
        RedbStore::open(folder.path().join(name)).await?.idempotent_repository("bench")
    };
    let on_a_new_file = async || route_rate(open(&new_key()).await?, false).await;
    let one_by_one = async || {
        let database = Arc::new(Database::create(folder.path().join(new_key()))?);
        rate(1, move |_| std::future::ready(commit_one_key(&database))).await
    };
    rounds::compare("embedded against a commit for each key", on_a_new_file, one_by_one).await?;

    let full = open("full").await?;
    for _ in 0..50 {
        let keys: Vec<String> = (0..100_000).map(|_| new_key()).collect();
        full.confirm_all(&keys.iter().map(String::as_str).collect::<Vec<_>>()).await?;
    }
    rounds::compare(
        "embedded with 5 million keys against a new file",
        async || route_rate(full.clone(), false).await,
        on_a_new_file,
    )
    .await?;
    println!("its file: {} MiB", folder.path().join("full").metadata()?.len() >> 20);
    Ok(())
}
