use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .to("sead:orders")
            .to("pigeon:home")
            .to("orders")
    };
}
