#![deny(deprecated)]

use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! { from("direct:in").request("seda:quotes") };
    let _: Route = route! { from("direct:in").request("direct:quotes", timeout = "5s") };
    let _: Route = route! { from("direct:in").request(endpoint::Seda::new("quotes")) };
    let _: Route = route! { from("jms:queue:quotes?reply_addresses=*.reply").dead_letter("log:dead") };
    let _: Route = route! { from("jms:queue:quotes").dead_letter("log:dead").reply(204) };
    let _: Route = route! { from("jms:queue:quotes").dead_letter("log:dead").reply(200, body()) };
    let _: Route = route! {
        from("jms:queue:quotes").dead_letter("log:dead")
            .idempotent_consumer(header("id"), repository = "memory", completion_eager = true) { .reply("booked") }
    };
}
