use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .set_header("count", "${header.count}++")
            .set_body("${header.name} ?: 'stranger'")
    };
}
