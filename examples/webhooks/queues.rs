//! Two ways from `direct:queue` to `direct:work`: a route that sends, and one that receives.

use camel_runtime::prelude::*;

pub fn on_a_broker() -> [Route; 2] {
    [
        route! { from("direct:queue").strict().to("rabbitmq:queue:webhooks?declare=quorum") },
        route! {
            from("rabbitmq:queue:webhooks?declare=quorum")
                .strict()
                .threads(8)
                .dead_letter("rabbitmq:queue:webhooks.dead?declare=quorum")
                .to("direct:work")
        },
    ]
}

/// A file has no headers, so it holds the stored form of the message.
pub fn in_a_folder() -> [Route; 2] {
    [
        route! { from("direct:queue").strict().process(pack).to("file:{{folder}}/queue") },
        route! {
            from("file:{{folder}}/queue?stable_for=0s&poll=100ms&delete=true")
                .strict()
                .threads(8)
                .process(unpack)
                .to("direct:work")
        },
    ]
}

fn pack(exchange: &mut Exchange) -> Result<(), CamelError> {
    exchange.input.body = exchange.input.encode()?.into();
    Ok(())
}

async fn unpack(exchange: &mut Exchange) -> Result<(), CamelError> {
    exchange.input.body.load().await?;
    exchange.input = Message::decode(&exchange.input.body.to_bytes()?)?;
    Ok(())
}
