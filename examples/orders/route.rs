//! CSV files in, each order once out.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use camel_runtime::endpoint::{File, IfExists};
use camel_runtime::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::Notify;

pub const ORDERS: &str = "orders.jsonl";
pub const REJECTED: &str = "rejected.jsonl";

#[derive(Default)]
pub struct Tally {
    pub written: AtomicU64,
    pub duplicates: AtomicU64,
    pub rejected: AtomicU64,
    pub failed_files: AtomicU64,
    cannot_write: Notify,
}

fn orders(
    input: File,
    output: &Path,
    seen: &Arc<MemoryIdempotentRepository>,
    tally: &Arc<Tally>,
) -> Route {
    let append_to = |name: &str| {
        steps! {
            .do_try() { .to(File::new(output).file_name(name).if_exists(IfExists::Append)) }
            .do_catch(CamelError) { .process(give_up, state = Arc::clone(tally)) }
        }
    };
    route! {
        from(input)
            .route_id("orders")
            .strict()
            .on_exception(CamelError, matches = CamelError::InvalidMessage(_), when = "${exchangeProperty.CamelSplitLine} != null", handled = true) {
                .process(describe_bad_row, state = Arc::clone(tally))
                .aggregate("all", completion_size = 1000, completion_timeout = "100ms", combine = lines()) {
                    .step(append_to(REJECTED))
                }
            }
            .on_exception(CamelError) { .process(count_failed_file, state = Arc::clone(tally)) }
            .split(csv_records(columns = ["order_id", "customer", "amount"], numbers = ["amount"])) {
                .body_as(Row)
                .idempotent_consumer(checked_id, repository = seen) {
                    .aggregate("all", completion_size = 10_000, completion_timeout = "100ms", combine = lines()) {
                        .step(append_to(ORDERS))
                        .process(count_batch, state = Arc::clone(tally))
                    }
                }
                .on_duplicate() { .process(count_duplicate, state = Arc::clone(tally)) }
            }
    }
}

#[derive(Serialize, Deserialize)]
struct Row {
    order_id: String,
    customer: String,
    /// The number as it was written, so that no digit is lost.
    amount: Option<Box<RawValue>>,
}

fn checked_id(Row { order_id, customer, amount }: &Row) -> Result<&str, CamelError> {
    let fields = [
        ("order_id", order_id.is_empty()),
        ("customer", customer.is_empty()),
        ("amount", amount.is_none()),
    ];
    if let Some((name, _)) = fields.iter().find(|(_, is_empty)| *is_empty) {
        return Err(CamelError::InvalidMessage(format!("`{name}` is empty").into()));
    }
    // Such a key is stored as its digest, which `EarlierOrders` would not match.
    if order_id.len() > 256
        || order_id.starts_with("sha256:")
        || order_id.contains(char::is_control)
    {
        return Err(CamelError::InvalidMessage(
            "`order_id` is over 256 bytes, or is not plain text".into(),
        ));
    }
    Ok(order_id)
}

fn describe_bad_row(exchange: &mut Exchange, tally: &Arc<Tally>) -> Result<(), BoxError> {
    let rejection = serde_json::json!({
        "file": exchange.input.headers.parse::<String>("CamelFileName")?,
        "line": exchange.property("CamelSplitLine").and_then(Value::as_i64),
        "reason": exchange.error().map(ToString::to_string),
        "row": exchange.input.body.to_text()?,
    });
    exchange.input.body = rejection.into();
    tally.rejected.fetch_add(1, Relaxed);
    Ok(())
}

fn count_batch(exchange: &mut Exchange, tally: &Arc<Tally>) -> Result<(), BoxError> {
    let size = exchange.property("CamelAggregatedSize").and_then(Value::as_i64);
    tally.written.fetch_add(size.ok_or("this is not a batch")?.try_into()?, Relaxed);
    Ok(())
}

#[allow(clippy::unnecessary_wraps, reason = "a processor returns a `Result`")]
fn count_duplicate(_: &mut Exchange, tally: &Arc<Tally>) -> Result<(), BoxError> {
    tally.duplicates.fetch_add(1, Relaxed);
    Ok(())
}

#[allow(clippy::unnecessary_wraps, reason = "a processor returns a `Result`")]
fn count_failed_file(_: &mut Exchange, tally: &Arc<Tally>) -> Result<(), BoxError> {
    tally.failed_files.fetch_add(1, Relaxed);
    Ok(())
}

/// A service would wait for the disk, but a batch job ends. As an outage, this leaves the input in place.
fn give_up(exchange: &mut Exchange, tally: &Arc<Tally>) -> Result<(), CamelError> {
    tally.cannot_write.notify_one();
    Err(CamelError::unavailable(
        "output",
        exchange.error().map(ToString::to_string).unwrap_or_default(),
    ))
}

/// Marks the orders of earlier runs as seen. As a lifecycle it runs after the sink has cut off what
/// a killed run left unfinished, and before any file is taken.
struct EarlierOrders(PathBuf, Arc<MemoryIdempotentRepository>);

#[async_trait]
impl StepLifecycle for EarlierOrders {
    fn name(&self) -> &str {
        ORDERS
    }

    async fn start(&self) -> Result<(), BoxError> {
        let file = match std::fs::File::open(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            opened => opened?,
        };
        for line in BufReader::new(file).lines() {
            self.1.add(&serde_json::from_str::<Row>(&line?)?.order_id).await?;
        }
        Ok(())
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        Ok(())
    }
}

/// Runs until every file of `input` has settled.
pub async fn run(input: File, output: &Path) -> Result<Arc<Tally>, BoxError> {
    // A batch job must not forget a key, however many it has.
    let seen = Arc::new(MemoryIdempotentRepository::new().max_keys(usize::MAX));
    let (context, tally, drained) = (CamelContext::new(), Arc::<Tally>::default(), input.drained());
    context.add_route(orders(input.include("*.csv"), output, &seen, &tally))?;
    context.register_lifecycle(Arc::new(EarlierOrders(output.join(ORDERS), seen)))?;
    let ended = async {
        tokio::select! {
            biased;
            () = tally.cannot_write.notified() => Err(BoxError::from("cannot write the output")),
            drained = drained => Ok(drained?),
        }
    };
    context.run_until(ended).await??;
    Ok(tally)
}
