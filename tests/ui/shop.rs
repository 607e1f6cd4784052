//! The types that the cases in `typed` and their cures share.
#![allow(dead_code, unused_imports)]

pub use camel_runtime::endpoint::Direct;
pub use camel_runtime::prelude::*;
pub use camel_runtime::{Fragment, Ticket};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub id: u64,
    pub customer: Option<Customer>,
    pub lines: Vec<Line>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Customer {
    pub name: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Line {
    pub sku: String,
    pub cents: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Invoice {
    pub total: u64,
}

pub struct Rates;

pub const BILLING: Direct<Order, Invoice> = Direct::typed("billing");

pub fn invoice(order: Order) -> Invoice {
    Invoice { total: order.lines.iter().map(|line| line.cents).sum() }
}

pub async fn taxed(invoice: Invoice, _: &Rates) -> Invoice {
    invoice
}

pub fn is_large(invoice: &Invoice) -> bool {
    invoice.total > 100
}

pub fn pricing() -> Fragment<Order, Invoice> {
    steps! { .body_as(Order).map(invoice) }
}
