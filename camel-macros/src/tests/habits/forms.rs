//! Each form that an answer shows must itself pass the macro's checks.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use super::{errors, routes_with_option};
use crate::table::java;
use crate::table::steps::STEPS;
use crate::tests::doc_tests::{read, repository};

/// Checks the forms in answers. What the macro cannot judge, such as `context.stub(uri)`, must be
/// made of words that the manual has.
pub(super) struct Checker {
    words_of_manual: HashSet<String>,
}

impl Checker {
    /// It leaves out the page that repeats the answers.
    pub(super) fn new(root: &Path) -> Self {
        let pages = fs::read_dir(root.join("docs")).unwrap().map(|page| page.unwrap().path());
        let text: String = pages
            .filter(|page| !page.ends_with(super::manual::PAGE))
            .map(|page| read(&page))
            .collect();
        Self { words_of_manual: words(&text).map(str::to_owned).collect() }
    }

    /// What is wrong with the forms in `answer`, which is about an option of `scheme` if one is given.
    pub(super) fn faults(&self, scheme: Option<&str>, answer: &str) -> Vec<String> {
        let mut faults = Vec::new();
        for form in forms(answer) {
            let attempts: Vec<_> = routes(scheme, form).iter().map(|route| errors(route)).collect();
            if attempts.is_empty() {
                let unknown = words(form).filter(|word| !self.words_of_manual.contains(*word));
                faults.extend(unknown.map(|word| format!("{form}: the manual has no `{word}`")));
            } else if !attempts.iter().any(Vec::is_empty) {
                faults.push(format!("{form}: {:?}", attempts[0]));
            }
        }
        faults
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}

/// What stands between backticks, and each URI in double quotes outside them, with its quotes.
fn forms(answer: &str) -> Vec<&str> {
    let mut forms = Vec::new();
    let mut rest = answer;
    while let Some(start) = rest.find(['`', '"']) {
        let mark = &rest[start..=start];
        let end = start + 1 + rest[start + 1..].find(mark).expect("a closing mark");
        forms.push(rest[start..=end].trim_matches('`'));
        rest = &rest[end + 1..];
    }
    forms
}

/// Routes that use `form`, of which one must be right. There are none if it is no part of a route.
fn routes(scheme: Option<&str>, form: &str) -> Vec<String> {
    let form = form.replace("{ .. }", r#"{ .to("log:a") }"#);
    let is_name = |text: &str| text.chars().all(|it| it.is_alphanumeric() || "_.".contains(it));
    match form.as_bytes() {
        [b'"', ..] => vec![format!("from({form})"), format!(".to({form})")],
        [b'?', ..] => routes_with_option(scheme, &form[1..]),
        [b'.', ..] => {
            let method = format!(".log({:?})", format!("${{body{form}}}"));
            // A `reply` needs a source that can be answered, and `exclusive` one that is not called.
            let served = format!(r#"from("http:/a"){form}"#);
            let timed = format!(r#"from("timer:a"){form}"#);
            vec![form, served, timed, method]
        }
        _ if form.starts_with("from(") => vec![form],
        _ if form.starts_with("${") && form.ends_with('}') => vec![format!(".log({form:?})")],
        _ if form.starts_with("${") => vec![format!(".validate({form:?})")],
        _ if form.split_once('=').is_some_and(|(name, _)| is_name(name)) => {
            routes_with_option(scheme, &form)
        }
        _ if let Some((option, _)) = form.split_once(" = ").filter(|(name, _)| is_name(name)) => {
            let is_known = STEPS.iter().flat_map(|step| step.options).any(|(it, _)| *it == option);
            // Its value depends on the step, so only an option that no step has makes a route.
            if is_known { Vec::new() } else { vec![format!(".stop({form})")] }
        }
        _ => Vec::new(),
    }
}

#[test]
fn each_form_that_an_answer_shows_is_right() {
    let Some(root) = repository() else { return };
    let checker = Checker::new(&root);
    let mut faults = Vec::new();
    for (scheme, table) in java::tables() {
        faults.extend(table.iter().flat_map(|(_, answer)| checker.faults(scheme, answer)));
    }
    faults.extend(java::headers::answers().flat_map(|answer| checker.faults(None, answer)));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_wrong_form_of_each_kind_is_found() {
    let Some(root) = repository() else { return };
    let checker = Checker::new(&root);
    for answer in [
        "`.throttle(1, every = \"1s\")`",
        "`.trimmed()`",
        "`from(\"log:a\")`",
        "\"pigeon:a\"",
        "`${body.trimmed()}`",
        "`${body} like 'a'`",
        "`period=1s`",
        "`colour = 1`",
        "`context.teleport()`",
    ] {
        assert_eq!(checker.faults(Some("seda:"), answer).len(), 1, "{answer}");
    }
}
