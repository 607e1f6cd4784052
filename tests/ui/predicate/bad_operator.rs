use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .filter("${body} = 1") {}
            .filter("${body} contians 'a'") {}
            .filter("${body} ==") {}
            .filter("") {}
    };
}
