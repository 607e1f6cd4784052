//! The idempotent receiver. Any number of processes can run it on one queue.

use camel_runtime::prelude::*;

const ROUTE_ID: &str = "idempotent-receiver";

/// Needs a connection `"jms"` and an idempotent repository `"some-redis"`.
pub fn receiver() -> Route {
    route! {
        from("jms:queue:receiver")
            .route_id(ROUTE_ID)
            .strict()
            .threads(10)
            .dead_letter("jms:queue:dead")
            .log(Info, "Message Received")
            .idempotent_consumer(body(), repository = "some-redis")
            .process(do_work)
            .log(Info, "Contents: ${body}")
            .to("jms:queue:destination")
            .log(Info, "File delivered.")
    }
}

async fn do_work(exchange: &mut Exchange) -> Result<(), BoxError> {
    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    exchange.input.headers.insert("receiver", std::process::id());
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[tokio::test]
    async fn messages_should_only_be_processed_once() -> Result<(), BoxError> {
        let (context, id) = (CamelContext::new(), 4711);
        context.register_idempotent_repository(
            "some-redis",
            Arc::new(MemoryIdempotentRepository::new()),
        )?;
        context.add_route(receiver())?;
        let queue = context.stub("jms:queue:receiver")?;
        let destination = context.stub("jms:queue:destination")?;
        context.stub("jms:queue:dead")?;
        destination.expected_message_count(1);
        destination.expected_bodies_received([id]);

        context.start().await?;
        let send = || queue.send(Message::new(id));
        let settled = tokio::try_join!(send(), send(), send(), send())?;

        assert!(<[_; 4]>::from(settled).iter().all(camel_runtime::Settlement::is_acknowledged));
        destination.assert_is_satisfied().await;
        Ok(())
    }
}
