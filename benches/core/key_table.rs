//! The memory idempotent repository's own table beside a `DashMap`, in turns. Both are full, so each
//! new key evicts one.

use std::time::{Duration, Instant};

use camel_runtime::prelude::*;
use camel_runtime::{Claim, LeaseOwner, Leases};
use workloads::figures::memory;
use workloads::summary::medians;

use crate::dashmap_keys::DashMapKeys;

const BATCH: u32 = 1000;
const TURNS: usize = 501;
const LEASE: Duration = Duration::from_secs(30);

/// Delivers a batch of new 36-byte keys twice each. Returns the nanoseconds for one key.
fn deliver(table: &dyn Leases) -> Result<f64, BoxError> {
    let keys: Vec<String> = (0..BATCH).map(|_| format!("{:036x}", fastrand::u128(..))).collect();
    tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
        let began = Instant::now();
        for key in &keys {
            let first = table.claim(key, LeaseOwner::unique(), LEASE).await?;
            table.confirm(key).await?;
            let second = table.claim(key, LeaseOwner::unique(), LEASE).await?;
            if (first, second) != (Claim::Acquired, Claim::Done) {
                return Err(format!("a new key was {first:?}, and then {second:?}").into());
            }
        }
        Ok(began.elapsed().as_secs_f64() * 1e9 / f64::from(BATCH))
    })
}

/// The time of the slowest of `threads` that deliver at once.
fn turn(table: &dyn Leases, threads: usize) -> Result<f64, BoxError> {
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(|| deliver(table))).collect();
        running.into_iter().try_fold(0.0, |slowest, thread| {
            Ok(thread.join().expect("it does not panic")?.max(slowest))
        })
    })
}

/// Returns the bytes of resident memory that each key took.
fn fill(table: &dyn Leases, keys: u32) -> Result<u64, BoxError> {
    let before = memory("VmRSS");
    for _ in 0..keys / BATCH {
        turn(table, 1)?;
    }
    Ok(memory("VmRSS").saturating_sub(before) * 1024 / u64::from(keys))
}

pub fn compare() -> Result<(), BoxError> {
    // The large tables come first, so that no freed memory is reused while they are measured.
    for (keys, shows_memory) in [(1_000_000, true), (20_000, false)] {
        let ours = MemoryIdempotentRepository::new().max_keys(keys as usize);
        let theirs = DashMapKeys::new(keys as usize);
        let our_bytes = fill(&ours, keys)?;
        let their_bytes = fill(&theirs, keys)?;
        if shows_memory {
            println!(
                "key-table: {keys} keys take {our_bytes} bytes each, and {their_bytes} in dashmap"
            );
        }
        for threads in [1, 2] {
            let turns = (0..TURNS).map(|_| Ok((turn(&ours, threads)?, turn(&theirs, threads)?)));
            let [our_time, their_time, ratio] =
                medians(&turns.collect::<Result<Vec<_>, BoxError>>()?);
            println!(
                "key-table: {keys} keys, {threads} at once: {our_time:.0} ns a key, and {their_time:.0} in dashmap; ratio {ratio:.2}"
            );
        }
    }
    Ok(())
}
