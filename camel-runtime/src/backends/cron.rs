use std::time::Duration;

use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::tz::TimeZone;

use crate::backend::schedule::Calendar;
use crate::backend::schedule::runs::Runs;
use crate::backend::{Resolved, resolve_name, uri_options};
use crate::{BoxError, Intake, Setting, Setup, Source};

/// The longest single sleep, which bounds how late a change of the system's clock is noticed.
const MAX_SLEEP: Duration = Duration::from_secs(30);

/// `cron:name?schedule=..`: an empty message at times of the calendar. A time that comes during a
/// run, or while the context is stopped, is skipped.
///
/// ```
/// use camel_runtime::prelude::*;
///
/// let route = route! {
///     from("cron:report?schedule=0 9 * * MON-FRI&time_zone=Europe/Berlin").to("direct:report")
/// };
/// ```
#[derive(Clone, Debug)]
pub struct Cron {
    name: Setting<String>,
    schedule: Option<Setting<String>>,
    time_zone: Setting<String>,
    plan: Resolved<(Runs, croner::Cron, TimeZone)>,
}

impl Cron {
    /// The endpoint `cron:name`. It needs a [`schedule`](Self::schedule).
    pub fn new(name: impl Into<Setting<String>>) -> Self {
        Self {
            name: name.into(),
            schedule: None,
            time_zone: "UTC".into(),
            plan: Resolved::pending(),
        }
    }

    uri_options! {
        /// Minute, hour, day, month and weekday, with the second before them if there are six.
        schedule: String;
        /// A name such as `Europe/Berlin`. The default is UTC.
        time_zone: String;
    }
}

#[diagnostic::do_not_recommend]
impl Source for Cron {
    fn uri(&self) -> String {
        format!("cron:{}", self.name)
    }

    fn redelivers(&self) -> bool {
        false
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let written = self.schedule.as_ref().ok_or("a cron source needs a `schedule`")?;
        let zone = TimeZone::get(&self.time_zone.resolve_text(setup)?).map_err(|_| {
            format!("`{}` is not a time zone, such as Europe/Berlin", self.time_zone)
        })?;
        // The macro checks literal schedules with these same settings.
        let parser = CronParser::builder()
            .year(Year::Disallowed)
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .build();
        let schedule = parser
            .parse(&written.resolve_text(setup)?)
            .map_err(|_| format!("`{written}` is not a schedule, such as `0 9 * * MON-FRI`"))?;
        schedule
            .find_next_occurrence(&Calendar::new().now()?.to_zoned_datetime(zone.clone()), false)
            .map_err(|_| format!("the schedule `{written}` never comes"))?;
        self.plan.set(Some((Runs::of(resolve_name(&self.name, setup)?), schedule, zone)));
        Ok(())
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        let (runs, schedule, zone) = self.plan.get()?;
        let calendar = Calendar::new();
        let mut due = calendar.now()?;
        loop {
            // Searching from the last due time keeps a clock that is set back from repeating a run.
            let after = due.max(calendar.now()?).to_zoned_datetime(zone.clone());
            due = schedule.find_next_occurrence(&after, false)?.timestamp();
            while let Ok(left) = Duration::try_from(calendar.now()?.duration_until(due)) {
                tokio::time::sleep(left.clamp(Duration::from_millis(1), MAX_SLEEP)).await;
            }
            runs.run_next(&intake, due).await?;
        }
    }
}
