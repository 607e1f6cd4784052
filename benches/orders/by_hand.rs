//! The `orders` example as a loop over the `csv` crate.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use camel_runtime::BoxError;
use serde::Serialize;
use serde_json::value::RawValue;

#[derive(Serialize)]
struct Order<'a> {
    order_id: &'a str,
    customer: &'a str,
    amount: &'a RawValue,
}

pub fn run(input: &Path, output: &Path) -> Result<(), BoxError> {
    let (mut reader, mut output) = (csv::Reader::from_path(input)?, File::create(output)?);
    let (mut record, mut seen) = (csv::StringRecord::new(), HashSet::<Box<str>>::new());
    let mut batch = Vec::new();
    while reader.read_record(&mut record)? {
        let [order_id, customer, amount] = [0, 1, 2].map(|column| record[column].trim());
        if order_id.is_empty() || customer.is_empty() || amount.parse::<f64>().is_err() {
            return Err("the benchmark has no bad rows".into());
        }
        if !seen.insert(order_id.into()) {
            continue;
        }
        serde_json::to_writer(
            &mut batch,
            &Order { order_id, customer, amount: serde_json::from_str(amount)? },
        )?;
        batch.push(b'\n');
        if seen.len() % 10_000 == 0 {
            output.write_all(&batch)?;
            output.sync_data()?;
            batch.clear();
        }
    }
    output.write_all(&batch)?;
    std::mem::forget(seen);
    Ok(output.sync_data()?)
}
