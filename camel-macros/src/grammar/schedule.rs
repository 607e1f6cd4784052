//! Cron schedules and time zones, checked with the parsers that will run them.

use croner::parser::{CronParser, Year};
use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};

use crate::suggest::nearest;

pub(crate) fn check_schedule(text: &str) -> Result<(), String> {
    if text.contains('+') && !text.contains(' ') {
        return Err(format!("write spaces between the fields: `{}`", text.replace('+', " ")));
    }
    let schedule =
        CronParser::builder().year(Year::Disallowed).build().parse(text).map_err(|error| {
            format!(
                "expected minute, hour, day, month and weekday, as in `0 9 * * MON-FRI` ({error})"
            )
        })?;
    let next = schedule
        .find_next_occurrence(&Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC), false);
    next.map(drop).map_err(|_| "no such day ever comes".to_owned())
}

pub(crate) fn check_time_zone(name: &str) -> Result<(), String> {
    let zones = TimeZoneDatabase::bundled();
    zones.get(name).map(drop).map_err(|_| {
        let names: Vec<String> = zones.available().map(|zone| zone.to_string()).collect();
        match nearest(name, names.iter().map(String::as_str)) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "expected a time zone such as Europe/Berlin or UTC".to_owned(),
        }
    })
}
