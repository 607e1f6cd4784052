use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .remove_header("x-*")
    };
}
