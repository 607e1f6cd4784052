use camel_runtime::prelude::*;

const GREETING: &str = "hello";

#[allow(deprecated)] fn main() {
    let _: Route = route! {
        from("direct:in")
            .set_body(GREETING)
            .set_header("n", 1 + 1)
            .filter(GREETING) {}
            .set_body(constant(main))
            .claim_check(Get, [1.5])
    };
}
