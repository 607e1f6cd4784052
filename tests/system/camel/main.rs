//! Runs the same routes here and on Apache Camel, and holds the differences against the manual.
//!
//! Usage: `differential MANUAL JARS FOLDER [FAMILY..]`. With families named it runs only those, and
//! so does not look for differences that have gone.

mod case;
mod code;
mod compiler;
mod families;
mod sides;
mod verdict;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use subject::BoxError;

const MAX_SHOWN: usize = 10;

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<(), BoxError> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [manual, jars, folder, chosen @ ..] = &arguments[..] else {
        return Err("usage: differential MANUAL JARS FOLDER [FAMILY..]".into());
    };
    let (manual, folder) = (fs::read_to_string(manual)?, Path::new(folder));
    fs::create_dir_all(folder)?;
    let families = families::generate(chosen)?;
    let cases: Vec<_> = families.iter().flat_map(|(_, cases)| cases).collect();
    let (camel, ours) =
        (sides::camel(&cases, jars.as_ref(), folder)?, sides::ours(&cases, folder)?);

    let mut answers = camel.iter().zip(&ours);
    let (mut seen, mut faults) = (BTreeMap::<_, usize>::new(), Vec::new());
    for (family, cases) in &families {
        let (mut messages, mut refused, mut alike) = (0, 0, 0);
        for (case, (camel, ours)) in cases.iter().zip(&mut answers) {
            match ours {
                Ok(_) => messages += case.inputs.len(),
                Err(_) => refused += 1,
            }
            match verdict::explain(case, camel, ours) {
                Ok(ids) if ids.is_empty() => alike += 1,
                Ok(ids) => ids.into_iter().for_each(|id| *seen.entry(id).or_default() += 1),
                Err(how) => faults.push(format!("{family}: {}\n{how}", case.rust.join("\n"))),
            }
        }
        let total = cases.len();
        println!("{family}: {total} cases, {alike} alike, {refused} refused, {messages} messages");
    }
    println!("cases for each difference: {seen:?}");

    let mut listed = verdict::listed(&manual);
    listed.retain(|id| chosen.is_empty() || seen.contains_key(id));
    faults.extend(verdict::disagreements(&seen.into_keys().collect(), &listed));
    let report = folder.join("faults.txt");
    fs::write(&report, faults.join("\n"))?;
    if faults.is_empty() {
        return Ok(());
    }
    let shown = faults[..faults.len().min(MAX_SHOWN)].join("\n");
    Err(format!("{shown}\n{} faults, all in {}", faults.len(), report.display()).into())
}
