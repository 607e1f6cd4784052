//! The arguments of a RabbitMQ queue, and the hazards that a broker reveals. Nothing connects.
//!
//! Later releases must compile and run this file unchanged.

use camel_runtime::prelude::*;

use crate::program::{order, start};

#[tokio::test]
async fn a_queue_is_declared_with_arguments() {
    let route = route! {
        from("rabbitmq:queue:orders?declare=quorum&argument.x-max-length={{orders.max:1000}}&argument.x-overflow=reject-publish")
            .allow(delivery_limit)
            .allow(dropping_queue)
            .dead_letter("mock:dead")
    };
    let context = CamelContext::new();
    let orders = context.stub("rabbitmq:queue:orders").unwrap();
    start(&context, vec![route]).await;
    assert!(orders.send(order(7, "a")).await.unwrap().is_acknowledged());
}
