use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .filter("${header.a} && ${header.b} || ${header.c}") {}
    };
}
