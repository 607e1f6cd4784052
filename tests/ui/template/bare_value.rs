use camel_runtime::prelude::*;

#[allow(non_upper_case_globals)]
const greeting: &str = "hello";

fn main() {
    let _: Route = route! {
        from("direct:in")
            .set_body(greeting)
            .set_header("n", 1 + 1)
    };
}
