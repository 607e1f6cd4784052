use camel_runtime::prelude::*;

const URI: &str = "seda:orders";

fn main() {
    let _: Route = route! {
        from(URI)
            .to(URI)
    };
}
