//! The process that the crash test kills. Usage: `receiver AMQP_URL REDIS_URL`.

use std::sync::Arc;

use camel_runtime::prelude::*;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let [_, amqp_url, redis_url] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("expected two URLs".into());
    };
    std::thread::spawn(|| {
        // So that it does not outlive the test.
        _ = std::io::stdin().read_line(&mut String::new());
        std::process::exit(1);
    });
    let (context, keys) = (
        CamelContext::new(),
        Arc::new(RedisIdempotentRepository::connect(redis_url, "crash").await?),
    );
    context.register_connection("jms", JmsConnection::new(amqp_url)?)?;
    context.add_route(route! {
        from("jms:queue:in").threads(10).dead_letter("jms:queue:dead")
            .idempotent_consumer(body(), repository = keys, lease = "3s") { .to("jms:queue:out") }
    })?;
    Ok(context.run().await?)
}
