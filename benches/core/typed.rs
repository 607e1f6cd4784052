//! A 1 KiB order is decoded, mapped three times, filtered and encoded.

use camel_runtime::prelude::*;
use serde::{Deserialize, Serialize};
use workloads::input::{KIB, Messages};
use workloads::routes::Routed;

use crate::compare::{self, Side};

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    id: u64,
    customer: String,
    address: Vec<String>,
    lines: Vec<Line>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Line {
    sku: String,
    name: String,
    count: u64,
    cents: u64,
}

#[derive(Clone, Serialize)]
struct Invoice {
    order: Order,
    total: u64,
}

fn discounted(mut order: Order) -> Order {
    for line in &mut order.lines {
        line.cents -= line.cents / 10;
    }
    order
}

fn priced(order: Order) -> Invoice {
    Invoice { total: order.lines.iter().map(|line| line.count * line.cents).sum(), order }
}

fn taxed(invoice: Invoice) -> Invoice {
    Invoice { total: invoice.total * 120 / 100, ..invoice }
}

/// The value is encoded as it leaves the route, for the producer.
fn route() -> Route {
    route! {
        from("direct:in")
            .body_as(Order)
            .map(discounted)
            .map(priced)
            .map(taxed)
            .filter(|invoice| invoice.total == 0) { .set_body("") }
    }
}

/// It writes into a buffer that is large enough, and hands that on with no copy.
fn by_hand(mut message: Message) -> Result<Exchange, BoxError> {
    let order: Order = serde_json::from_str(&message.body.to_text()?)?;
    let invoice = taxed(priced(discounted(order)));
    message.body = if invoice.total == 0 {
        "".into()
    } else {
        let mut json = Vec::with_capacity(2 * KIB);
        serde_json::to_writer(&mut json, &invoice)?;
        json.into()
    };
    Ok(Exchange::new(message))
}

fn orders() -> Result<Messages, BoxError> {
    let line = |number: u64| Line {
        sku: format!("SKU-{number:05}"),
        name: format!("Pallet of oak boards, grade {number}"),
        count: 1 + number % 3,
        cents: 1999 + 250 * number,
    };
    let order = Order {
        id: 4_815_162_342,
        customer: "customer-000123".to_owned(),
        address: [
            "Unit 12, Harbour Industrial Estate",
            "140 Long Warehouse Road",
            "Northport",
            "NP4 7QX",
        ]
        .map(String::from)
        .to_vec(),
        lines: (0..10).map(line).collect(),
    };
    Ok(Messages::with_body(serde_json::to_string(&order)?.into()))
}

pub async fn compare() -> Result<(), BoxError> {
    let route = Routed::start(route()).await?;
    let ours = Side::new("route", orders()?, async |message| route.send(message).await);
    let hand = Side::new("by hand", orders()?, async |message| {
        by_hand(message).map_err(|error| CamelError::InvalidMessage(error.to_string().into()))
    });
    compare::compare("typed", ours, hand).await
}
