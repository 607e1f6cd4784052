use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("log:a")
            .stop()
    };
}
