//! A Kafka source with several topics and a pattern. It is stubbed, so nothing connects.
//!
//! Later releases must compile and run this file unchanged.

use camel_runtime::prelude::*;

use crate::program::{order, start};

#[tokio::test]
async fn a_source_lists_topics_and_patterns() {
    let context = CamelContext::new();
    let sources = ["kafka:refunds,shop.*.orders", "kafka:prices,rates-*"];
    let sources = sources.map(|uri| context.stub(uri).unwrap());
    let built = endpoint::Kafka::new("prices,rates-*").group("billing");
    let routes = vec![
        route! { from("kafka:refunds,shop.*.orders?group=billing").allow(poison_message).to("mock:out") },
        route! { from(built).allow(poison_message).to("mock:out") },
    ];
    start(&context, routes).await;
    for source in sources {
        assert!(source.send(order(7, "a")).await.unwrap().is_acknowledged());
    }
    assert_eq!(context.mock("out").received().len(), 2);
    context.stop().await.unwrap();
}
