//! `aggregate`: each way to complete that needs no clock, on random sequences of inputs.

use fastrand::Rng;

use super::{BOTH, pairs, pick};
use crate::case::{Case, Id, Input, Outcome, input, outcome};
use crate::code::{Code, filter, probe, route, set_header, simple};

const LAST: &str = "${header.last} == true";

pub fn cases(rng: &mut Rng) -> Vec<Case> {
    let mut cases = Vec::new();
    for ((size, until_last), script) in
        pairs(&pairs(&[1, 2, 3, 5], BOTH), &["batch", "batch io 1 m3"])
    {
        for _ in 0..5 {
            let inputs = (0..12).map(|index| random_input(rng, index)).collect();
            let case = Case::rewritten(inputs, &["aggregate-stop"], |ids| {
                vec![route("in", &aggregate(size, until_last, &(facts(ids) + probe(script))))]
            });
            cases.push(case.ruled_by(move |_, camel| with_its_batch(camel, script != "batch")));
        }
    }
    cases
}

fn random_input(rng: &mut Rng, index: u8) -> Input {
    input(&[
        ("body", &format!("text:m{index}")),
        ("key", pick(rng, &["text:a", "text:a", "text:A", "text:1", "text:1", "int:1", "null"])),
        ("last", pick(rng, &["bool:true", "bool:false", "bool:false", "null"])),
    ])
}

/// An input waits if it completes no batch, and fails if it completes the one that fails.
fn with_its_batch(camel: &Outcome, m3_fails: bool) -> Option<(Id, Outcome)> {
    let events = match &camel[..] {
        [end] if end == "ok" => outcome(&["held"]),
        [batch, end] if end == "ok" && m3_fails && batch.contains("m3") => {
            outcome(&[batch, "failed io"])
        }
        _ => return None,
    };
    Some(("aggregate-holds", events))
}

fn aggregate(size: u8, until_last: bool, inside: &Code) -> Code {
    let predicate = Code::new(
        format!(", completion = {LAST:?}"),
        format!("<completionPredicate>{}</completionPredicate>", simple(LAST)),
    )
    .only_if(until_last);
    let rust = format!(
        ".aggregate(header(\"key\"), completion_size = {size}, completion_timeout = \"24h\", \
         combine = join{})",
        predicate.rust
    );
    // As ours does, it tests the input and not the batch, and completes what is open at the end.
    let xml = format!(
        "<aggregate aggregationStrategy=\"joined\" completionSize=\"{size}\" \
         eagerCheckCompletion=\"true\" forceCompletionOnStop=\"true\" executorService=\"inline\">\
         <correlationExpression>{}</correlationExpression>{}",
        simple("${header.key}"),
        predicate.xml
    );
    Code::block(&rust, &xml, inside)
}

fn facts(ids: &[Id]) -> Code {
    let show =
        |name: &&str| set_header(name, &format!("${{exchangeProperty.CamelAggregated{name}}}"));
    let facts: Code = ["Size", "CorrelationKey", "CompletedBy"].iter().map(show).sum();
    let rename = filter("${header.CompletedBy} == 'force'", &set_header("CompletedBy", "stop"));
    facts + rename.only_if(!ids.is_empty())
}
