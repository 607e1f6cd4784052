use std::collections::VecDeque;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::limits::check_count;
use super::{Step, StepResult};
use crate::{Exchange, Setup};

/// Lets at most `count` exchanges pass in any period. The rest wait, in order.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "a",
/// .throttle(100, per = "1s")
/// # }
/// ```
#[must_use]
pub fn throttle(count: usize) -> Throttle {
    Throttle { count, per: Duration::from_secs(1), passed: Mutex::default() }
}

pub struct Throttle {
    count: usize,
    per: Duration,
    /// When each of the last `count` exchanges passed. The lock is fair, so it also keeps the
    /// waiting exchanges in order.
    passed: Mutex<VecDeque<Instant>>,
}

impl Throttle {
    #[must_use]
    pub fn argument(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// The period. The default is a second.
    #[must_use]
    pub fn per(self, per: Duration) -> Self {
        Self { per, ..self }
    }
}

impl Step for Throttle {
    fn prepare(&mut self, setup: &mut Setup) {
        check_count("the count", self.count, setup);
    }

    async fn run(&self, _: &mut Exchange) -> StepResult {
        let mut passed = self.passed.lock().await;
        if let Some(oldest) = passed.front().filter(|_| passed.len() >= self.count) {
            let wait = self.per.saturating_sub(oldest.elapsed());
            if !wait.is_zero() {
                sleep(wait).await;
            }
            passed.pop_front();
        }
        passed.push_back(Instant::now());
        Ok(())
    }
}
