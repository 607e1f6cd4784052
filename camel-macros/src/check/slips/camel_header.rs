//! A header with which Camel steers a sink or a reply. None does so here.

use super::reads::{self, Uri};
use super::walk::{Scope, Visit};
use crate::check::finding::Finding;
use crate::table::endpoints::PathKind;
use crate::table::java::headers::{self, Steered};
use crate::tree::{Name, Step, Value};

pub(super) fn find(visit: &Visit<'_>, scope: &Scope<'_>) -> Option<Finding> {
    let ("set_header", Some(Value::Name(Name::Literal(name)))) =
        (visit.step.spec.name, visit.step.arguments.first())
    else {
        return None;
    };
    let (steered, way) = headers::steering(name)?;
    let reads_it = |step: &Step| reads::reads_name(step, name);
    // A route may use the name as it would any other, as in `file_name=${header.CamelFileName}`.
    if scope.steps().any(reads_it) {
        return None;
    }
    let later = visit.later();
    let is_ignored = match steered {
        Steered::Reply => {
            scope.source.is_some_and(|source| source.spec.path == PathKind::Served)
                && !later.iter().any(|step| reads::may_read_anything(step))
        }
        Steered::Sink(schemes) => later
            .iter()
            .take_while(|step| !reads::may_read_anything(step))
            .any(|step| Uri::all_of(step).any(|uri| schemes.contains(&uri.spec.scheme))),
    };
    let what = if matches!(steered, Steered::Reply) { "the reply" } else { "a sink" };
    is_ignored.then(|| Finding {
        span: visit.step.span,
        name: "camel_header",
        message: format!("`{name}` steers {what} in Camel, but no header does so here. {way}"),
    })
}
