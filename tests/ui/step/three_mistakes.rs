use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .idempotent_consumer(header("id"), eagre = true) {
                .claim_check(Get, body(), filter = "body,heder:foo*")
                .process(|exchange| Ok(exchange.input.body.to_text().map(drop)?))
                .log("${heder.id}")
            }
    };
}
