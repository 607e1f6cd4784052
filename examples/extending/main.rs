//! A source, a sink, a step and both repositories, made with the public API alone.
//!
//! `cargo run --example extending -- FOLDER` queues three orders and invoices them. One is a
//! duplicate, and on a second run all are. `docs/extending.md` has the rules that each part keeps.

mod disk;
mod keys;
mod payloads;
mod shelf;
mod spool;
#[cfg(test)]
mod tests;
mod vat;

use std::path::{Path, PathBuf};
use std::time::Duration;

use camel_runtime::prelude::*;

use crate::keys::Keys;
use crate::payloads::Payloads;
use crate::spool::Spool;
use crate::vat::AddVat;

const RETENTION: Duration = Duration::from_hours(7 * 24);

struct Service {
    context: CamelContext,
    orders: Spool,
    invoices: Spool,
    dead: Spool,
}

impl Service {
    fn new(folder: &Path) -> Result<Self, BoxError> {
        let [orders, invoices, dead] =
            ["orders", "invoices", "dead"].map(|name| Spool::new(folder.join(name)));
        let context = CamelContext::new();
        context.set_property("vat.percent", 20);
        context.register_idempotent_repository("shelf", Keys::open(folder, RETENTION)?)?;
        context.register_claim_check_repository("shelf", Payloads::open(folder, RETENTION)?)?;
        context.add_route(route! {
            from(orders.clone())
                .route_id("invoicing")
                .strict()
                .headers("id")
                .dead_letter(dead.clone())
                .idempotent_consumer(header("id"), repository = "shelf") {
                    .claim_check(Set, "order-${header.id}", repository = "shelf")
                    .step(AddVat::default())
                    .claim_check(GetAndRemove, "order-${header.id}", repository = "shelf")
                    .to(invoices.clone())
                }
        })?;
        Ok(Self { context, orders, invoices, dead })
    }
}

fn order(id: u32) -> Message {
    Message::new("two pallets").with_header("id", id).with_header("net", 1000)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: extending FOLDER")?);
    let service = Service::new(&folder)?;
    let orders = service.context.producer(service.orders.clone())?;
    service.context.start().await?;
    for id in [1, 2, 1] {
        orders.send(order(id)).await?;
    }
    service.orders.drained().await?;
    service.context.stop().await?;

    let (invoices, dead) = (service.invoices.files().await?, service.dead.files().await?);
    println!("{} invoices, {} dead letters", invoices.len(), dead.len());
    Ok(())
}
