use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .filter("${body} not contains 'a'") {}
            .filter("${body} not in 'a,b'") {}
            .filter("${body} not regex 'a'") {}
            .filter("${body} not range '1..2'") {}
            .filter("${body} starts with 'a'") {}
            .filter("${body} ends with 'a'") {}
    };
}
