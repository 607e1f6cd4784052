use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .log("a")
            .dead_letter("log:dead")
            .on_exception(CamelError) {}
    };
}
