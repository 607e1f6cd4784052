use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .when("${body}") { .stop() }
            .on_duplicate() { .stop() }
    };
}
