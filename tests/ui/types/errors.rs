use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .error_handler(3)
            .on_exception(String) {}
            .on_exception(CamelError, matches = std::fmt::Error) {}
            .stop()
    };
}
