//! `split` and `multicast`: their options, against failures and policies.

use super::policy::{Clause, IO, Policy, dead_letter_around, dead_letters};
use super::{BOTH, pairs};
use crate::case::{Case, Id, Input, Outcome, input, outcome};
use crate::code::{Code, filter, probe, route, set_body, set_header, set_property, stop};

const DIFFERENCES: &[Id] = &["part-results", "part-ends", "part-dead-letter"];

const POLICIES: &[Policy] = &[
    Policy::NONE,
    Policy { retries: 1, ..Policy::NONE },
    Policy { clause: Clause::Handled, ..Policy::NONE },
    Policy { clause: Clause::Continued, ..Policy::NONE },
    Policy { dead_letter: true, ..Policy::NONE },
];

#[derive(Clone, Copy)]
struct Mix {
    stop_on_error: bool,
    collect: bool,
    /// The probe that each copy meets. With none, the copy `b` stops.
    script: Option<&'static str>,
    policy: Policy,
}

impl Mix {
    fn options(self, ids: &[Id], keeps_last: bool) -> Code {
        let stops = self.stop_on_error;
        let strategy = match (self.collect, ids.contains(&"part-results")) {
            (true, false) => r#" aggregationStrategy="joined""#,
            (true, true) => r#" aggregationStrategy="joinedResults""#,
            (false, true) if keeps_last => r#" aggregationStrategy="lastResult""#,
            (false, _) => "",
        };
        Code::new(
            format!("stop_on_error = {stops}"),
            format!(r#"stopOnException="{stops}"{strategy}"#),
        ) + Code::new(", collect = join", "").only_if(self.collect)
    }

    fn work(self, ids: &[Id]) -> Code {
        let rest = set_body("${body}!") + set_header("seen", "${body}") + probe("done");
        let mut work = match self.script {
            Some(script) => probe(script) + rest,
            None if ids.contains(&"part-ends") => filter("${body} != 'b'", &rest),
            None => filter("${body} == 'b'", &stop()) + rest,
        };
        // For the strategies, which cannot otherwise tell a handled part from a continued one.
        work.xml += &set_property("finished", "yes").xml;
        if self.policy.clause == Clause::Handled && ids.contains(&"part-ends") {
            let catch = format!("<exception>{}</exception>{}", IO.1, probe("clause").xml);
            work.xml = format!("<doTry>{}<doCatch>{catch}</doCatch></doTry>", work.xml);
        }
        work
    }

    fn case(self, keeps_last: bool, copies: impl Fn(&Code, &Code) -> Code) -> Case {
        let inputs = ["text:a,b,c", "text:a,b"].map(|body| input(&[("body", body)]));
        Case::rewritten(inputs.into(), DIFFERENCES, |ids| {
            let (mut steps, mut policy) =
                (copies(&self.options(ids, keeps_last), &self.work(ids)), self.policy);
            if policy.dead_letter && ids.contains(&"part-dead-letter") {
                let keep = set_property("sent", "${body}");
                let clear = Code::new("", r#"<removeHeader name="seen"/>"#);
                steps = keep
                    + dead_letter_around(&steps, &(clear + set_body("${exchangeProperty.sent}")));
                policy = Policy::NONE;
            }
            vec![policy.route("in", &[], &(steps + probe("end"))), dead_letters()]
        })
    }
}

/// `copies` makes the step from its options and the work for each copy. With `keeps_last` the
/// route goes on with the last copy, and not with the original.
fn grid(keeps_last: bool, copies: impl Fn(&Code, &Code) -> Code) -> Vec<Case> {
    let mut failures = pairs(&[Some("work io 1 'b'"), Some("work io 9 'b'")], POLICIES);
    failures.extend([(Some("work"), Policy::NONE), (None, Policy::NONE)]);
    let case = |((stop_on_error, collect), (script, policy))| {
        Mix { stop_on_error, collect, script, policy }.case(keeps_last, &copies)
    };
    pairs(&pairs(BOTH, BOTH), &failures).into_iter().map(case).collect()
}

fn split(splitter: &str, token: &str, options: &Code, inside: &Code) -> Code {
    let xml = format!(r#"<split {}><tokenize token="{token}"/>"#, options.xml);
    Code::block(&format!(".split({splitter}, {})", options.rust), &xml, inside)
}

pub fn splits() -> Vec<Case> {
    let mut cases = grid(false, |options, work| split(r#"delimiter(",")"#, ",", options, work));
    let bodies = ["a", "a,b", "a, b ,c", "a,,b", ",a", "a,", "a, ,b", "", "a\r,b", "é,\"x,y\""];
    for (splitter, token, separator) in [(r#"delimiter(",")"#, ",", ","), ("lines()", r"\n", "\n")]
    {
        let text =
            |body: &str| input(&[("body", &format!("text:{}", body.replace(',', separator)))]);
        let part = set_header("index", "${exchangeProperty.CamelSplitIndex}") + probe("part");
        let steps = split(splitter, token, &Code::default(), &part) + probe("end");
        let inputs = bodies.map(text).into_iter().chain([input(&[])]).collect();
        let rule = move |input: &Input, camel: &Outcome| {
            let is_lines = separator == "\n";
            Some(("split-blanks", without_blanks(input, camel, is_lines)))
        };
        cases.push(Case::new(inputs, &[route("in", &steps)]).ruled_by(rule));
    }
    cases
}

/// Camel's parts, less the blank ones and a line's carriage return, and numbered anew.
fn without_blanks(input: &Input, camel: &Outcome, is_lines: bool) -> Outcome {
    if input.is_empty() {
        return outcome(&["end null", "ok"]);
    }
    let parts =
        camel.iter().filter_map(|event| event.strip_prefix("part '")?.rsplit_once("' index"));
    let kept = parts.map(|(text, _)| if is_lines { text.trim_end_matches('\r') } else { text });
    let numbered = kept.filter(|text| !text.trim().is_empty()).enumerate();
    let rest = camel.iter().filter(|event| !event.starts_with("part ")).cloned();
    numbered.map(|(index, text)| format!("part '{text}' index={index}")).chain(rest).collect()
}

pub fn multicasts() -> Vec<Case> {
    let multicast = |bodies: &'static [&str]| {
        grid(true, move |options, work| {
            let branch = |body: &&str| {
                Code::block(".pipeline()", "<pipeline>", &(set_body(body) + work.clone()))
            };
            let branches = bodies.iter().map(branch).sum();
            let xml = format!("<multicast {}>", options.xml);
            Code::block(&format!(".multicast({})", options.rust), &xml, &branches)
        })
    };
    [multicast(&["a", "b", "c"]), multicast(&["a", "b"])].into_iter().flatten().collect()
}
