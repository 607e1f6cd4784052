use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .filter("${header.version} == v2") {}
    };
}
