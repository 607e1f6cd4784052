//! Each error policy, against each kind of failure in each kind of place.

use super::policy::{
    ANY, Clause, DIFFERENCES, IO, Policy, dead_letter_around, dead_letters, do_try, on_exception,
};
use super::{BOTH, pairs};
use crate::case::{Case, Id, Input, input, outcome};
use crate::code::{Code, filter, probe, route, set_body, set_header, simple, stop, to};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Route,
    Block,
    Try,
    /// In a called route that has the policy, while the caller has none.
    Callee,
    /// In a called route that has no policy.
    BareCallee,
}

pub fn cases() -> Vec<Case> {
    let clauses = [Clause::Absent, Clause::Plain, Clause::Handled, Clause::Continued];
    let places = [Place::Route, Place::Block, Place::Try, Place::Callee, Place::BareCallee];
    let differences = [DIFFERENCES, &["try-uncaught", "caller-policy"]].concat();
    let mut cases = Vec::new();
    for ((retries, clause), dead_letter) in pairs(&pairs(&[0, 2], &clauses), BOTH) {
        for (place, failure) in pairs(&places, &["work io 1", "work io 4", "work format 4"]) {
            let policy = Policy { retries, clause, dead_letter };
            cases.push(Case::rewritten(inputs(), &differences, |ids| {
                routes(policy, place, failure, ids)
            }));
        }
    }
    cases.extend(particular());
    cases
}

fn inputs() -> Vec<Input> {
    vec![input(&[("body", "text:sent")]); 2]
}

fn routes(policy: Policy, place: Place, failure: &str, ids: &[Id]) -> Vec<Code> {
    let work = probe("before") + set_body("changed") + probe(failure) + probe("next");
    let around = |steps: Code| steps + probe("end");
    let mut routes = match place {
        Place::Route => vec![policy.route("in", ids, &around(work))],
        Place::Block => vec![policy.route("in", ids, &around(filter("${body} != null", &work)))],
        Place::Try if policy.dead_letter && ids.contains(&"try-uncaught") => {
            vec![policy.route(
                "in",
                ids,
                &around(dead_letter_around(&do_try(&work), &set_body("sent"))),
            )]
        }
        Place::Try => vec![policy.route("in", ids, &around(do_try(&work)))],
        Place::Callee => vec![route("in", &around(to("work"))), policy.route("work", ids, &work)],
        Place::BareCallee => {
            let mut callee = route("work", &work);
            if ids.contains(&"caller-policy") {
                callee.xml = callee
                    .xml
                    .replace("<from", "<errorHandler><noErrorHandler/></errorHandler><from");
            }
            vec![policy.route("in", ids, &around(to("work"))), callee]
        }
    };
    routes.push(dead_letters());
    routes
}

fn particular() -> Vec<Case> {
    let retrying = Policy { retries: 2, ..Policy::NONE };
    vec![
        Case::new(inputs(), &[retrying.route("in", &[], &(probe("work messy 1") + probe("end")))]),
        Case::rewritten(inputs(), &["retry-headers"], |ids| {
            let clear = Code::new("", r#"<removeHeaders pattern="CamelRedeliver*"/>"#);
            let show = set_header("count", "${header.CamelRedeliveryCounter}") + probe("end");
            vec![retrying.route(
                "in",
                &[],
                &(probe("work io 1") + clear.only_if(!ids.is_empty()) + show),
            )]
        }),
        Case::rewritten(inputs(), &["clause-order"], |ids| {
            let general = on_exception(ANY, "handled", &probe("general"));
            let closest = on_exception(IO, "handled", &probe("closest")).only_if(ids.is_empty());
            vec![route("in", &(general + closest + probe("work io 1")))]
        }),
        Case::rewritten(inputs(), &["finally-after-stop"], |ids| {
            let work = probe("work") + probe("finally").only_if(!ids.is_empty()) + stop();
            vec![route("in", &(do_try(&work) + probe("end")))]
        }),
        with_clause(
            ", max = 1",
            r#"<redeliveryPolicy maximumRedeliveries="1" redeliveryDelay="0"/>"#,
        ),
        with_clause(
            r#", when = "${body} == 'sent'""#,
            &format!("<onWhen>{}</onWhen>", simple("${body} == 'sent'")),
        ),
        with_clause(
            r#", when = "${body} == 'other'""#,
            &format!("<onWhen>{}</onWhen>", simple("${body} == 'other'")),
        ),
        failing_handler(
            &[route(
                "in",
                &(on_exception(IO, "handled", &probe("clause format 9")) + probe("work io 9")),
            )],
            "failed format",
        ),
        failing_handler(
            &[
                Policy { dead_letter: true, ..Policy::NONE }.route("in", &[], &probe("work io 9")),
                route("dead", &probe("dead format 9")),
            ],
            "ok",
        ),
    ]
}

fn with_clause(rust: &str, xml: &str) -> Case {
    let xml = format!("<onException><exception>{}</exception>{xml}", IO.1);
    let clause = Code::block(&format!(".on_exception({}{rust})", IO.0), &xml, &probe("clause"));
    Case::new(inputs(), &[route("in", &(clause + probe("work io 3") + probe("end")))])
}

/// The same steps run, but here the exchange ends with its first error.
fn failing_handler(routes: &[Code], camel_end: &'static str) -> Case {
    Case::new(inputs(), routes).ruled_by(move |_, camel| {
        let (end, events) = camel.split_last()?;
        (end == camel_end).then(|| ("handler-fails", [events, &outcome(&["failed io"])].concat()))
    })
}
