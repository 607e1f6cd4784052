//! Takes the CSV files of a folder, and writes each order once to `orders.jsonl`.
//!
//! `cargo run --release --example orders -- IN_DIR OUT_DIR`. Bad rows go to `rejected.jsonl`. A file
//! that is done moves to `IN_DIR/.done`, and one that cannot be read to `IN_DIR/.failed`.

mod route;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;

use camel_runtime::endpoint::File;
use camel_runtime::prelude::*;

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let result = match arguments.as_slice() {
        [input, output] if input.is_dir() => route::run(File::new(input), output).await,
        [input, _] => Err(format!("{} is not a folder", input.display()).into()),
        _ => Err("usage: orders IN_DIR OUT_DIR".into()),
    };
    match result {
        Ok(tally) => {
            let [written, duplicates, rejected, failed] =
                [&tally.written, &tally.duplicates, &tally.rejected, &tally.failed_files]
                    .map(|count| count.load(Relaxed));
            println!(
                "{written} orders written to {}, {duplicates} duplicates dropped, {rejected} rows set aside in {}, {failed} files moved to .failed",
                route::ORDERS,
                route::REJECTED
            );
            ExitCode::from(u8::from(rejected + failed > 0))
        }
        Err(error) => {
            eprintln!("orders: {error}");
            ExitCode::from(2)
        }
    }
}
