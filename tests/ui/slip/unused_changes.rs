use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("file:in")
            .strict()
            .set_header("order", "${body.id}")
            .set_header("order", "${body.customer}")
            .to("file:out")
            .set_header("shop", "north")
    };
    let _: Route = route! {
        from("direct:in")
            .strict()
            .split(lines()) { .body_as(u32).map(|cents| cents + 1) }
            .aggregate("all", completion_size = 50) { .log("a batch") }
            .to("log:batches")
    };
    let _: Route = route! { from("direct:in").strict().timeout("5s") { .delay("10s").to("log:a") } };
}
