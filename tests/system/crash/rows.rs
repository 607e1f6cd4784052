//! Two processes poll one table.

use support::crash::{AT_ONCE, Fault};
use support::servers::{Postgres, eventually};
use support::{is_full_size, or_skip, worker};

const STRETCH: usize = 500;

#[tokio::test]
async fn no_row_is_lost_and_only_those_in_flight_are_repeated() {
    let url = or_skip!(Postgres::database().await);
    // No constraint, so that a repeat would show.
    Postgres::column(
        &url,
        "CREATE TABLE jobs (id int PRIMARY KEY); CREATE TABLE delivered (id int, worker int)",
    )
    .await;
    let count = async |rows: &str| Postgres::count(&url, rows).await;
    let mut workers = [worker!("poll", url, 0), worker!("poll", url, 1)];
    let rounds = if is_full_size() { 6 } else { 1 };
    let faults =
        (0..rounds).flat_map(|round| [Fault::Kill(round % 2), Fault::Freeze(1 - round % 2)]);
    let mut added = 0;
    let mut add_rows = async || {
        let insert =
            format!("INSERT INTO jobs SELECT generate_series({}, {})", added + 1, added + STRETCH);
        Postgres::column(&url, &insert).await;
        added += STRETCH;
        added - STRETCH
    };
    let mut in_flight = 0;
    for fault in faults {
        let (Fault::Kill(victim) | Fault::Freeze(victim)) = fault else { unreachable!() };
        // The fault comes while its victim is at work, which a process that has just started may not be yet.
        loop {
            let by_victim =
                format!("delivered WHERE worker = {victim} AND id > {}", add_rows().await);
            eventually("it got further", async || {
                count(&by_victim).await > 0 || count("jobs").await == 0
            })
            .await;
            if count("jobs").await > STRETCH / 4 {
                break;
            }
        }
        let is_kill = matches!(fault, Fault::Kill(_));
        if is_kill {
            workers[victim].kill();
        } else {
            workers[victim].signal("STOP");
        }
        in_flight += AT_ONCE;
        eventually("the other took its rows", async || count("jobs").await == 0).await;
        if is_kill {
            workers[victim] = worker!("poll", url, victim);
        } else {
            workers[victim].signal("CONT");
        }
    }
    // Each has gone on once it has delivered a new row.
    let before = add_rows().await;
    let working = format!("(SELECT DISTINCT worker FROM delivered WHERE id > {before}) AS workers");
    while count(&working).await < 2 {
        eventually("it got further", async || count("jobs").await == 0).await;
        if count(&working).await < 2 {
            add_rows().await;
        }
    }
    eventually("all were consumed", async || count("jobs").await == 0).await;
    for worker in &mut workers {
        worker.terminate().await;
    }

    let distinct = count("(SELECT DISTINCT id FROM delivered) AS rows").await;
    let repeated = count("delivered").await - distinct;
    println!(
        "of {added} rows, {} lost and {repeated} repeated; at most {in_flight} were in flight",
        added - distinct
    );
    assert_eq!(distinct, added);
    assert!(repeated <= in_flight);
}
