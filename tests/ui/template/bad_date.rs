use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .set_body("${date:now:yyyy-QQ}")
    };
}
