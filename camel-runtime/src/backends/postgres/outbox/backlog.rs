//! Reports the depth of an outbox and the age of its oldest message, at a bounded cost.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Table;
use super::problems::{Problems, Task};
use super::search::WINDOW;
use crate::CamelError;
use crate::backend::SourceMonitor;
use crate::backends::postgres::database::column;

/// How many rows are counted. Beyond that the depth is the server's estimate.
const MAX_COUNTED: u64 = 10_000;
/// A short outbox is cheap to count, so it is counted this often.
const SHORT_INTERVAL: Duration = Duration::from_secs(1);
const MAX_SIGHTINGS: usize = 1024;

struct Sample {
    depth: u64,
    /// The oldest and the newest position, if there is any row.
    range: Option<(i64, i64)>,
}

/// When each position was first seen to be the newest. Rows do not record when they were sent.
#[derive(Default)]
struct Sightings(VecDeque<(i64, Instant)>);

pub(super) async fn keep_reporting(
    table: &Table,
    monitor: &SourceMonitor,
    problems: &Problems,
) -> Infallible {
    let mut sightings = Sightings::default();
    let mut age = None;
    loop {
        let sample = problems.note(Task::Count, sample(table).await).ok();
        let depth = sample.as_ref().map(|sample| sample.depth);
        if let Some(Sample { range, .. }) = sample {
            let next = sightings.oldest_since(range).map(|since| monitor.unsettled_since(since));
            drop(std::mem::replace(&mut age, next));
        }
        if depth == Some(0) {
            // No take will come to show that taking works again.
            problems.set(Task::Take, None);
        }
        monitor.set_depth(depth);
        let is_long = depth.is_some_and(|depth| depth > WINDOW as u64);
        sleep(if is_long { SourceMonitor::SAMPLE_INTERVAL } else { SHORT_INTERVAL }).await;
    }
}

async fn sample(table: &Table) -> Result<Sample, CamelError> {
    const ROWS: &str = "SELECT position FROM camel_outbox WHERE name = $1";
    let sql = format!(
        "SELECT count(*), min(position), ({ROWS} ORDER BY position DESC LIMIT 1)
         FROM ({ROWS} ORDER BY position LIMIT {MAX_COUNTED}) AS counted"
    );
    let rows = table.read(&sql, &[]).await?;
    let Some(row) = rows.first() else { return Ok(Sample { depth: 0, range: None }) };
    let mut depth = column::<i64>(row, 0)?.unsigned_abs();
    if depth == MAX_COUNTED {
        let plan = table.read(&format!("EXPLAIN {ROWS}"), &[]).await?;
        let plan: &str = plan.first().map_or(Ok(""), |row| column(row, 0))?;
        depth = depth.max(estimated_rows(plan).unwrap_or(0));
    }
    Ok(Sample { depth, range: column::<Option<i64>>(row, 1)?.zip(column(row, 2)?) })
}

fn estimated_rows(plan: &str) -> Option<u64> {
    plan.split_once(" rows=")?.1.split(' ').next()?.parse().ok()
}

impl Sightings {
    /// Notes the positions that the outbox now spans, and returns when its oldest was first seen.
    fn oldest_since(&mut self, range: Option<(i64, i64)>) -> Option<Instant> {
        let Some((oldest, newest)) = range else {
            self.0.clear();
            return None;
        };
        // Sightings of rows that have gone from the end now stand for the newest that is left.
        let earlier = self.0.partition_point(|(position, _)| *position < newest);
        let since = self.0.get(earlier).map_or_else(Instant::now, |(_, since)| *since);
        self.0.truncate(earlier);
        if self.0.len() >= MAX_SIGHTINGS {
            self.0 = self.0.iter().copied().step_by(2).collect();
        }
        self.0.push_back((newest, since));
        self.0.retain(|(position, _)| *position >= oldest);
        self.0.front().map(|(_, since)| *since)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_oldest_row_is_as_old_as_the_first_sample_that_had_it() {
        let mut sightings = Sightings::default();
        let mut ages = Vec::new();
        for range in [(1, 5), (1, 9), (6, 12), (6, 6), (6, 20), (13, 20)] {
            ages.push(sightings.oldest_since(Some(range)).unwrap().elapsed().as_secs());
            sleep(Duration::from_secs(1)).await;
        }
        assert_eq!(ages, [0, 1, 1, 2, 3, 1]);
        assert_eq!(sightings.oldest_since(None), None);
    }
}
