use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("file:in")
            .strict()
            .claim_check(Get, body())
            .set_header("id", constant("${body.id}"))
            .idempotent_consumer("${body.id}") { .to("file:out?file_name=orders.json") }
            .multicast() { .map_body(|text: String| text.len()).to("log:length") }
    };
    let _: Route = route! {
        from("direct:prices")
            .strict()
            .split(lines()) { .to("direct:price") }
            .reply(200, body())
    };
    let _: Route = route! { from("cron:payouts?schedule=0 0 6 * * 2-6").strict().log("due") };
}
