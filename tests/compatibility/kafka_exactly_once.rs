//! A Kafka source with `exactly_once`. It is stubbed, so nothing connects.
//!
//! Later releases must compile and run this file unchanged.

use camel_runtime::prelude::*;

use crate::program::{order, start};

#[tokio::test]
async fn a_stub_accepts_exactly_once() {
    let context = CamelContext::new();
    let sources = ["kafka:payments", "kafka:refunds"].map(|uri| context.stub(uri).unwrap());
    let ledger = context.stub("kafka:ledger").unwrap();
    let built = endpoint::Kafka::new("refunds").group("ledger").exactly_once(true);
    let routes = vec![
        route! {
            from("kafka:payments?group=ledger&exactly_once=true")
                .window(500).allow(poison_message).allow(outside_transaction)
                .to("kafka:ledger")
        },
        route! { from(built).allow(poison_message).to("kafka:ledger") },
    ];
    start(&context, routes).await;
    for source in sources {
        assert!(source.send(order(7, "a")).await.unwrap().is_acknowledged());
    }
    assert_eq!(ledger.received().len(), 2);
    context.stop().await.unwrap();
}
