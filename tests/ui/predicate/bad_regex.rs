use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .filter("${body} regex 'a('") {}
            .remove_headers("*Id", except = ["[a"])
    };
}
