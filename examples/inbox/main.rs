//! Reads webhook deliveries, one JSON object a line, and writes each distinct delivery once.
//!
//! `cargo run --release --example inbox -- INPUT.jsonl OUTPUT.jsonl`, or no arguments for a sample.

mod input;
mod output;
mod progress;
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

const USAGE: &str = "usage: inbox [INPUT.jsonl OUTPUT.jsonl]";
const SAMPLE: &str = include_str!("sample.jsonl");

fn inbox(lines: Lines, output: Output, progress: &Arc<Progress>) -> Route {
    // A batch must not forget a key, however many it has.
    let seen = Arc::new(MemoryIdempotentRepository::new().max_keys(usize::MAX));
    route! {
        from(lines)
            .route_id("inbox")
            .threads(10, ordered_by = header("delivery")) // so that the first copy is the one kept
            .idempotent_consumer(header("delivery"), repository = seen) {
                .claim_check(Set, "delivery-${header.delivery}")
                .remove_headers("json-*")
                .process(count_event, state = Arc::clone(progress))
                .claim_check(GetAndRemove, "delivery-${header.delivery}", filter = "body,header:json-*")
                .to(output)
            }
            .on_duplicate() {
                .process(count_duplicate, state = Arc::clone(progress))
            }
    }
}

/// The work on the ticket: here the body is only a key, and the payload is in the repository.
fn count_event(exchange: &mut Exchange, progress: &Arc<Progress>) -> Result<(), BoxError> {
    progress.saw_event(exchange.input.headers.get("event").ok_or("no event header")?.to_string());
    Ok(())
}

#[allow(clippy::unnecessary_wraps, reason = "a processor returns a `Result`")]
fn count_duplicate(_: &mut Exchange, progress: &Arc<Progress>) -> Result<(), BoxError> {
    progress.update(|tally| tally.duplicates += 1);
    Ok(())
}

async fn run(
    input: impl BufRead + Send + 'static,
    output: impl io::Write + Send + 'static,
    progress: &Arc<Progress>,
) -> Result<(), BoxError> {
    let (lines, finished) = Lines::new(input, progress);
    let output = Output::new(output, progress);
    let context = CamelContext::new();
    context.add_route(inbox(lines, output.clone(), progress))?;
    let read = context.run_until(finished).await?;
    output.finish().map_err(|error| format!("cannot write the output: {error}"))?;
    Ok(read?.map_err(|error| format!("cannot read the input: {error}"))?)
}

fn open(input: &Path, output: &Path) -> Result<(BufReader<File>, File), String> {
    let cannot = |verb: &str, path: &Path, error: io::Error| {
        format!("cannot {verb} {}: {error}", path.display())
    };
    let mut reader =
        BufReader::new(File::open(input).map_err(|error| cannot("read", input, error))?);
    // Before the output is emptied.
    let start = reader.fill_buf().map_err(|error| cannot("read", input, error))?;
    if start.starts_with(&[0xff, 0xfe]) || start.starts_with(&[0xfe, 0xff]) {
        return Err(format!("{} is UTF-16; save it as UTF-8", input.display()));
    }
    if output.is_file() && same_file::is_same_file(input, output).unwrap_or(false) {
        return Err(format!("{} is both the input and the output", input.display()));
    }
    Ok((reader, File::create(output).map_err(|error| cannot("write", output, error))?))
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let progress = Arc::new(Progress::on_standard_error());
    let result = match arguments.as_slice() {
        [] => run(SAMPLE.as_bytes(), io::stdout(), &progress).await,
        [input, output] => match open(input.as_ref(), output.as_ref()) {
            Ok((input, output)) => run(input, output, &progress).await,
            Err(error) => Err(error.into()),
        },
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
