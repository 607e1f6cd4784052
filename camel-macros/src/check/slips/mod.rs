//! Mistakes that show in one step, or in the branches of one step, whatever the message holds.
//!
//! Each module finds one kind. A false warning is worse than a missed one, so each stays silent
//! wherever Rust code or another route could make the step right.

mod batches;
mod camel_header;
mod conditions;
mod consumers;
mod dropped_result;
mod empty_block;
mod empty_body;
mod endpoints;
mod feedback;
mod handlers;
mod json_template;
mod logic;
mod no_body;
mod overwrites;
mod plain_text;
mod reads;
mod recipients;
mod redelivery;
mod replies;
mod run_on_uri;
#[cfg(test)]
mod tests;
mod time;
mod unused_change;
mod walk;

use walk::Scope;

use super::finding::Finding;
use crate::tree::Step;

/// `source` is `None` for a fragment or an error handler.
pub(super) fn find(source: Option<&Step>, options: &[Step], steps: &[Step]) -> Vec<Finding> {
    let scope = Scope::new(source, options, steps);
    let mut found = Vec::new();
    for visit in &scope.visits {
        found.extend(plain_text::find(visit.step, &scope));
        found.extend(run_on_uri::find(visit.step));
        found.extend(time::date_pattern(visit.step));
        found.extend(consumers::repeated(visit));
        found.extend(consumers::default_repository(visit, &scope));
        found.extend(consumers::local_lease(visit.step));
        found.extend(redelivery::unstable_key(visit.step, &scope));
        found.extend(dropped_result::find(visit, &scope));
        found.extend(camel_header::find(visit, &scope));
        found.extend(empty_block::find(visit, &scope));
        found.extend(json_template::find(visit, &scope));
        found.extend(empty_body::find(visit));
        found.extend(endpoints::no_reply(visit.step));
        found.extend(endpoints::regex_for_glob(visit.step));
        found.extend(feedback::dead_letter(visit.step, &scope));
        found.extend(consumers::same_for_each_part(visit.step));
        found.extend(conditions::failed_status(visit, &scope));
        found.extend(conditions::repeated_code(visit.step, &scope));
        found.extend(recipients::unlisted(visit, &scope));
        found.extend(replies::unsent(visit.step, &scope));
        found.extend(replies::replaced(visit, &scope));
        found.extend(unused_change::set_again(visit, &scope));
        found.extend(time::delay_past_timeout(visit.step, &scope));
        handlers::find(&visit.step.clauses, &scope, &mut found);
    }
    for block in [options, steps] {
        handlers::find(block, &scope, &mut found);
        conditions::find(block, &scope, &mut found);
    }
    batches::find(source, options, steps, &mut found);
    no_body::find(steps, &scope, &mut found);
    overwrites::find(&scope, &mut found);
    redelivery::small_prefetch(steps, &scope, &mut found);
    found.extend(feedback::send(steps, &scope));
    found.extend(unused_change::set_too_late(steps, &scope));
    found.extend(time::weekday_number(&scope));
    found
}
