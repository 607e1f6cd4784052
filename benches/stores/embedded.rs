//! The embedded store when it is large, against the same when it is new.

use camel_runtime::Leases;
use camel_runtime::prelude::*;

use crate::{new_key, rounds, route_rate};

pub async fn compare() -> Result<(), BoxError> {
    // Not the system's temporary folder, which may be memory.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let open = async |name: &str| {
        RedbStore::open(folder.path().join(name)).await?.idempotent_repository("bench")
    };
    let on_a_new_file = async || route_rate(open(&new_key()).await?).await;
    let full = open("full").await?;
    for _ in 0..50 {
        let keys: Vec<String> = (0..100_000).map(|_| new_key()).collect();
        full.confirm_all(&keys.iter().map(String::as_str).collect::<Vec<_>>()).await?;
    }
    rounds::compare(
        "embedded with 5 million keys against a new file",
        async || route_rate(full.clone()).await,
        on_a_new_file,
    )
    .await?;
    println!("its file: {} MiB", folder.path().join("full").metadata()?.len() >> 20);
    Ok(())
}
