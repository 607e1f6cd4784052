use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .filter("${body}")
            .to("log:a")
            .end()
    };
}
