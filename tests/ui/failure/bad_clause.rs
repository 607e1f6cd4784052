use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .on_exception(CamelError, handled = true, continued = true) {}
            .on_exception("timeout") {}
            .on_exception() {}
            .on_exception(CamelError, when = "${body} = 1") {}
    };
}
