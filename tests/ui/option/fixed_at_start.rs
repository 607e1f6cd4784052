use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .route_id("{{name}}")
            .delay("${header.wait}")
            .throttle(|exchange| 5)
            .reply("{{status}}", body())
    };
}
