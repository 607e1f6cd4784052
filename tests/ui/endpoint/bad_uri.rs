use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .to("direct:")
            .to("direct:{{name")
            .to("direct:${header.next}")
    };
}
