//! Gets the answers of both sides.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use subject::BoxError;

use crate::case::{Answer, Case};
use crate::compiler;

/// For each case, an answer for each of its `xml`.
pub fn camel(cases: &[&Case], jars: &Path, folder: &Path) -> Result<Vec<Vec<Answer>>, BoxError> {
    let jobs = cases.iter().flat_map(|case| {
        case.xml.iter().map(|(_, xml)| json!({ "routes": xml, "inputs": case.inputs }))
    });
    let mut java = Command::new("java");
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Duser.language=en", "-classpath"]);
    java.arg(format!("{0}:{0}/*", jars.display())).arg("Peer");
    let mut answers = ask(java, &jobs.collect::<Vec<_>>(), &folder.join("camel"))?.into_iter();
    Ok(cases.iter().map(|case| answers.by_ref().take(case.xml.len()).collect()).collect())
}

pub fn ours(cases: &[&Case], folder: &Path) -> Result<Vec<Answer>, BoxError> {
    let distinct: BTreeSet<&str> =
        cases.iter().flat_map(|case| &case.rust).map(String::as_str).collect();
    let program = compiler::compile(distinct.into_iter().collect(), folder)?;
    let places: BTreeMap<_, _> = program.routes.iter().copied().zip(0_usize..).collect();
    let job = |case: &Case| {
        let routes: Option<Vec<_>> = case.rust.iter().map(|route| places.get(&**route)).collect();
        routes.map(|routes| json!({ "routes": routes, "inputs": case.inputs }))
    };
    let jobs: Vec<_> = cases.iter().filter_map(|case| job(case)).collect();
    let mut answers = ask(Command::new(&program.path), &jobs, &folder.join("ours"))?.into_iter();
    let answer = |case: &&Case| match case.rust.iter().find_map(|it| program.refused.get(&**it)) {
        Some(errors) => Err(errors.clone()),
        None => answers.next().expect("an answer for each job"),
    };
    Ok(cases.iter().map(answer).collect())
}

fn ask(mut program: Command, jobs: &[Value], stem: &Path) -> Result<Vec<Answer>, BoxError> {
    let (questions, log) = (stem.with_extension("jsonl"), stem.with_extension("log"));
    fs::write(&questions, jobs.iter().map(|job| job.to_string() + "\n").collect::<String>())?;
    let output = program.stdin(File::open(questions)?).stderr(File::create(&log)?).output()?;
    let printed = String::from_utf8(output.stdout)?;
    if !output.status.success() || printed.lines().count() != jobs.len() {
        return Err(format!("a side did not answer every case; see {}", log.display()).into());
    }
    let answer = |line| match serde_json::from_str(line)? {
        Value::String(refusal) => Ok(Err(vec![refusal])),
        outcomes => Ok(Ok(serde_json::from_value(outcomes)?)),
    };
    printed.lines().map(answer).collect()
}
