use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .to("log:a") { .stop() }
            .choice() { .when("${body}") }
    };
}
