use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::backend::schedule::Calendar;
use crate::backend::schedule::runs::Runs;
use crate::endpoint::{resolve_name, uri_options};
use crate::setup::Resolved;
use crate::{BoxError, Intake, Setting, Setup, Source};

/// `timer:name`: an empty message at intervals. Runs never overlap, and a missed run is skipped.
///
/// ```
/// use camel_runtime::prelude::*;
///
/// let route = route! { from("timer:heartbeat?period=30s").log("beat ${header.CamelTimerCounter}") };
/// ```
#[derive(Clone, Debug)]
pub struct Timer {
    name: Setting<String>,
    period: Setting<Duration>,
    delay: Setting<Duration>,
    fixed_rate: Setting<bool>,
    repeat_count: Option<Setting<usize>>,
    plan: Resolved<Plan>,
}

struct Plan {
    runs: Runs,
    period: Duration,
    delay: Duration,
    fixed_rate: bool,
    max_runs: u64,
}

impl Timer {
    /// The endpoint `timer:name`.
    pub fn new(name: impl Into<Setting<String>>) -> Self {
        let second = Setting::from(Duration::from_secs(1));
        Self {
            name: name.into(),
            period: second.clone(),
            delay: second,
            fixed_rate: false.into(),
            repeat_count: None,
            plan: Resolved::pending(),
        }
    }

    uri_options! {
        /// From the end of one run to the start of the next. The default is a second.
        period: Duration;
        /// The wait before the first run. The default is a second.
        delay: Duration;
        /// Whether `period` is from start to start. The default is false.
        fixed_rate: bool;
        /// How many runs there are after each `start()`. The default is no end.
        repeat_count: usize;
    }
}

#[diagnostic::do_not_recommend]
impl Source for Timer {
    fn uri(&self) -> String {
        format!("timer:{}", self.name)
    }

    fn redelivers(&self) -> bool {
        false
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let runs = setup.optional(self.repeat_count.as_ref())?;
        let period = self.period.resolve_duration(setup)?;
        if period < Duration::from_millis(1) || runs == Some(0) {
            return Err("`period` must be at least 1ms, and `repeat_count` at least 1".into());
        }
        self.plan.set(Some(Plan {
            runs: Runs::of(resolve_name(&self.name, setup)?),
            period,
            delay: self.delay.resolve_duration(setup)?,
            fixed_rate: self.fixed_rate.resolve(setup)?,
            max_runs: runs.map_or(u64::MAX, |runs| runs as u64),
        }));
        Ok(())
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        let plan = self.plan.get()?;
        let calendar = Calendar::new();
        let mut due = Instant::now() + plan.delay;
        while plan.runs.count(&intake) < plan.max_runs {
            sleep_until(due).await;
            plan.runs.run_next(&intake, calendar.now()?).await?;
            let now = Instant::now();
            due = if plan.fixed_rate {
                let into_period =
                    now.saturating_duration_since(due).as_nanos() % plan.period.as_nanos();
                now + plan.period.saturating_sub(Duration::from_nanos_u128(into_period))
            } else {
                now + plan.period
            };
        }
        Ok(())
    }
}
