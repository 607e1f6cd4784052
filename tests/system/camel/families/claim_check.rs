//! Sequences of claim-check operations.

use fastrand::Rng;

use super::pick;
use crate::case::{Case, input, outcome};
use crate::code::{Code, probe, route, set_body, set_header};

const OPERATIONS: &[&str] = &["Set", "Set", "Push", "Push", "Get", "GetAndRemove", "Pop"];

pub fn cases(rng: &mut Rng) -> Vec<Case> {
    let inputs = || vec![input(&[("body", "text:first"), ("id", "int:1")]), input(&[])];
    let mut sequence = || {
        let steps = (0..5).map(|index| {
            let (operation, key) = (pick(rng, OPERATIONS), pick(rng, &["a", "a", "b"]));
            let key = if matches!(operation, "Push" | "Pop") { None } else { Some(key) };
            private(operation, key) + probe("after") + set_body(&format!("step {index}"))
        });
        Case::new(inputs(), &[route("in", &(steps.sum::<Code>() + probe("end")))])
    };
    let mut cases: Vec<_> = (0..60).map(|_| sequence()).collect();

    cases.push(Case::rewritten(inputs(), &["claim-scope"], |ids| {
        let (is_ours, shared) = (!ids.is_empty(), |name| format!(r#".claim_check({name}, "a")"#));
        let filter = if is_ours { r#" filter="body""# } else { "" };
        let set = Code::new(
            shared("Set"),
            (private("Set", Some("a")) + set_body("a").only_if(is_ours)).xml,
        );
        let get =
            Code::new(shared("Get"), format!(r#"<claimCheck operation="Get" key="a"{filter}/>"#));
        vec![route("in", &(set + probe("away") + set_header("id", "other") + get + probe("end")))]
    }));
    let dangling = Code::new(r#".claim_check(Get, "a")"#, private("Get", Some("a")).xml);
    cases.push(
        Case::new(inputs(), &[route("in", &dangling)])
            .ruled_by(|_, _| Some(("claim-scope", outcome(&["failed otherwise"])))),
    );
    let partial_key = private("Set", Some("order-${header.id}"));
    cases.push(Case::new(inputs(), &[route("in", &partial_key)]).ruled_by(|input, _| {
        (!input.contains_key("id")).then(|| ("key-missing", outcome(&["failed otherwise"])))
    }));
    cases
}

fn private(operation: &str, key: Option<&str>) -> Code {
    let (rust, xml) =
        key.map(|key| (format!("{key:?}, "), format!(" key={key:?}"))).unwrap_or_default();
    Code::new(
        format!(".claim_check({operation}, {rust}scope = Exchange)"),
        format!(r#"<claimCheck operation="{operation}"{xml}/>"#),
    )
}
