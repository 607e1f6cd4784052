use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        .to("log:a")
    };
}
