use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .filter("${body} range abc..200") {}
            .filter("${body} range 100.200") {}
            .filter("${body} range '200..100'") {}
    };
}
