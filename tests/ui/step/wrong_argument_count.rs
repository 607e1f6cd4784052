use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .set_header("a")
            .stop(1)
            .to()
    };
}
