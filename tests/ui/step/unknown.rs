use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .set_heder("a", 1)
            .teleport()
    };
}
