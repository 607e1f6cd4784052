//! Reads webhook deliveries, one JSON object a line, and writes each distinct delivery once.
//!
//! `cargo run --package inbox -- INPUT.jsonl OUTPUT.jsonl`, or no arguments for a sample.
//! Built with `--features store`, it takes `--store FILE`: it then remembers deliveries across runs,
//! and adds to the output.

mod input;
mod journal;
mod output;
mod progress;
mod route;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use camel_runtime::prelude::*;
use input::Lines;
use output::Output;
use progress::Progress;

const USAGE: &str = "usage: inbox [INPUT.jsonl OUTPUT.jsonl [--store FILE]]";
const SAMPLE: &str = include_str!("sample.jsonl");

fn in_memory() -> Arc<dyn IdempotentRepository> {
    // A batch must not forget a key, however many it has.
    Arc::new(MemoryIdempotentRepository::new().max_keys(usize::MAX))
}

#[cfg(feature = "store")]
async fn in_file(store: &Path) -> Result<Arc<dyn IdempotentRepository>, BoxError> {
    let store = RedbStore::open(store).await?.retention(std::time::Duration::MAX);
    Ok(store.idempotent_repository("inbox")?)
}

#[cfg(not(feature = "store"))]
#[allow(clippy::unused_async, reason = "it awaits with the feature")]
async fn in_file(_: &Path) -> Result<Arc<dyn IdempotentRepository>, BoxError> {
    Err("`--store` needs the feature `store`: cargo run --package inbox --features store".into())
}

async fn run(
    input: impl BufRead + Send + 'static,
    output: Output,
    seen: Arc<dyn IdempotentRepository>,
    progress: &Arc<Progress>,
) -> Result<(), BoxError> {
    let (lines, finished) = Lines::new(input, progress);
    let context = CamelContext::new();
    context.add_route(route::inbox(lines, output.clone(), &seen, progress))?;
    let read = context.run_until(finished).await?;
    output.finish().map_err(|error| format!("cannot write the output: {error}"))?;
    Ok(read?.map_err(|error| format!("cannot read the input: {error}"))?)
}

fn cannot(verb: &str, path: &Path, error: &io::Error) -> String {
    format!("cannot {verb} {}: {error}", path.display())
}

fn refuse_same_file(left: &Path, right: &Path, roles: &str) -> Result<(), String> {
    if right.is_file() && same_file::is_same_file(left, right).unwrap_or(false) {
        return Err(format!("{} is both {roles}", left.display()));
    }
    Ok(())
}

fn open_input(input: &Path) -> Result<BufReader<File>, String> {
    let mut reader =
        BufReader::new(File::open(input).map_err(|error| cannot("read", input, &error))?);
    // Before the output is emptied.
    let start = reader.fill_buf().map_err(|error| cannot("read", input, &error))?;
    if start.starts_with(&[0xff, 0xfe]) || start.starts_with(&[0xfe, 0xff]) {
        return Err(format!("{} is UTF-16; save it as UTF-8", input.display()));
    }
    Ok(reader)
}

async fn run_on_files(
    input: &Path,
    output: &Path,
    store: Option<&Path>,
    progress: &Arc<Progress>,
) -> Result<(), BoxError> {
    let reader = open_input(input)?;
    refuse_same_file(input, output, "the input and the output")?;
    let cannot_write = |error| cannot("write", output, &error);
    let Some(store) = store else {
        let output = Output::new(File::create(output).map_err(cannot_write)?, progress);
        return run(reader, output, in_memory(), progress).await;
    };
    // First, since its lock also keeps a second run from the output.
    let seen = in_file(store).await?;
    refuse_same_file(store, output, "the store and the output")?;
    run(
        reader,
        Output::synced(journal::open(output).map_err(cannot_write)?, progress),
        seen,
        progress,
    )
    .await
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let progress = Arc::new(Progress::on_standard_error());
    let is_flag = |word: &Path| word == "--store";
    let result = match arguments.iter().map(Path::new).collect::<Vec<_>>()[..] {
        [] => {
            run(SAMPLE.as_bytes(), Output::new(io::stdout(), &progress), in_memory(), &progress)
                .await
        }
        [input, output] if !is_flag(input) && !is_flag(output) => {
            run_on_files(input, output, None, &progress).await
        }
        [flag, store, input, output] | [input, output, flag, store] if is_flag(flag) => {
            run_on_files(input, output, Some(store), &progress).await
        }
        _ => Err(USAGE.into()),
    };
    let tally = progress.finish();
    match result {
        Ok(()) => {
            println!("{tally}");
            ExitCode::from(u8::from(tally.rejected > 0))
        }
        Err(error) => {
            eprintln!("inbox: {error}");
            ExitCode::from(2)
        }
    }
}
