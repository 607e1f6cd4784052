//! A date pattern with the wrong letter, a weekday whose number depends on the scheduler, and a wait
//! that cannot end in time.

use super::reads;
use super::walk::Scope;
use crate::check::finding::Finding;
use crate::grammar::simple::Function;
use crate::tree::{Setting, Step, Value};

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    YearOrDay,
    MonthNumber,
    MonthName,
    Hour,
    /// `h`, which is for people to read, who may need no `a`.
    HourOfTwelve,
    /// `hh`.
    PaddedHourOfTwelve,
    AmOrPm,
    Minute,
    Second,
    Other,
}

struct Field {
    unit: Unit,
    follows_colon: bool,
}

/// The fields of a `strftime` format that `grammar::date` has made.
fn fields(format: &str) -> Vec<Field> {
    let mut fields = Vec::new();
    let mut rest = format;
    while let Some((before, after)) = rest.split_once('%') {
        let mut letters = after.trim_start_matches(['-', '3']).chars();
        let unit = match letters.next() {
            Some('Y' | 'y' | 'd') => Unit::YearOrDay,
            Some('m') => Unit::MonthNumber,
            Some('B' | 'b') => Unit::MonthName,
            Some('I') if after.starts_with('I') => Unit::PaddedHourOfTwelve,
            Some('I') => Unit::HourOfTwelve,
            Some('H') => Unit::Hour,
            Some('p') => Unit::AmOrPm,
            Some('M') => Unit::Minute,
            Some('S' | 'f') => Unit::Second,
            _ => Unit::Other,
        };
        fields.push(Field { unit, follows_colon: before == ":" });
        rest = letters.as_str();
    }
    fields
}

/// Whether `function` is the current time, to the minute or finer.
pub(super) fn is_moment(function: &Function) -> bool {
    matches!(function, Function::Now(format)
        if fields(format).iter().any(|field| matches!(field.unit, Unit::Minute | Unit::Second)))
}

pub(super) fn date_pattern(step: &Step) -> Option<Finding> {
    let pattern = |(span, function)| match function {
        Function::Now(format) => Some((span, fields(&format))),
        _ => None,
    };
    let patterns: Vec<_> = reads::located_functions(step).into_iter().filter_map(pattern).collect();
    // The `a` may be in a `${date:now:..}` of its own.
    let shows_half_of_day = patterns
        .iter()
        .flat_map(|(_, all)| all)
        .any(|it| matches!(it.unit, Unit::AmOrPm | Unit::Hour));
    patterns.iter().find_map(|(span, fields)| {
        let message =
            (0..fields.len()).find_map(|index| misfit(fields, index, shows_half_of_day))?;
        Some(Finding { span: *span, name: "date_pattern", message: message.to_owned() })
    })
}

fn misfit(fields: &[Field], index: usize, shows_half_of_day: bool) -> Option<&'static str> {
    let before = index.checked_sub(1).map(|before| fields[before].unit);
    let after = fields.get(index + 1).map(|field| field.unit);
    let is_time = |unit| {
        matches!(
            unit,
            Some(Unit::Hour | Unit::HourOfTwelve | Unit::PaddedHourOfTwelve | Unit::Second)
        )
    };
    let is_beside_time = is_time(before) || is_time(after);
    let is_beside_date = [before, after].contains(&Some(Unit::YearOrDay));
    let has_month = fields.iter().any(|it| matches!(it.unit, Unit::MonthNumber | Unit::MonthName));
    match fields[index] {
        Field { unit: Unit::Minute, .. } if is_beside_date && !is_beside_time && !has_month => {
            Some("`mm` is the minute, but it stands in a date that has no month. Write `MM`")
        }
        Field { unit: Unit::MonthNumber, follows_colon }
            if (follows_colon && is_time(before) && before != Some(Unit::Second))
                || (is_beside_time
                    && !is_beside_date
                    && fields.iter().all(|it| it.unit != Unit::Minute)) =>
        {
            Some("`MM` is the month, but it stands in a time of day. Write `mm` for the minute")
        }
        Field { unit: Unit::PaddedHourOfTwelve, .. } if !shows_half_of_day => Some(
            "`hh` counts from 1 to 12, so morning and evening look the same. Write `HH`, or add `a` for AM or PM",
        ),
        _ => None,
    }
}

/// A schedule with seconds may have come from Quartz, whose weekdays are numbered one higher. Either
/// reading is valid, so only a strict route is asked for names.
pub(super) fn weekday_number(scope: &Scope<'_>) -> Option<Finding> {
    let source = scope.source.filter(|_| scope.is_strict)?;
    let Setting::Text(schedule) = source.option("schedule")? else { return None };
    let weekdays = schedule.split_whitespace().nth(5)?;
    // What follows a `/` or a `#` is a count, not a day.
    let days: String = weekdays.split(',').filter_map(|it| it.split(['/', '#']).next()).collect();
    // Quartz has no day 0.
    let is_doubtful = days.contains(|digit: char| digit.is_ascii_digit()) && !days.contains('0');
    is_doubtful.then(|| Finding {
        span: source.span,
        name: "weekday_number",
        message: format!(
            "`{weekdays}` gives weekdays by number, and Monday is 1 here but 2 in Quartz. Write their names, as in `MON-FRI`"
        ),
    })
}

/// A `delay` that every message of a `timeout` comes to, and that is longer than the timeout. A test
/// may do that to stand in for a slow service, so only a strict route reports it.
pub(super) fn delay_past_timeout(timeout: &Step, scope: &Scope<'_>) -> Option<Finding> {
    let duration = |step: &Step, name: &str| match step.arguments.first() {
        Some(Value::Duration(duration)) if step.spec.name == name => Some(*duration),
        _ => None,
    };
    let limit = duration(timeout, "timeout").filter(|_| scope.is_strict)?;
    let mut unavoidable = timeout.block.iter().take_while(|step| {
        step.block.is_empty() && (reads::keeps_body(step) || reads::changes_only_body(step))
    });
    let delay = unavoidable.find(|step| duration(step, "delay").is_some_and(|it| it > limit))?;
    Some(Finding {
        span: delay.argument_span(),
        name: "unreachable_step",
        message: "this `delay` is longer than the `timeout` around it, so every message times out here. Move it before the `timeout`, or change one of the durations".to_owned(),
    })
}
