use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .choice() { .otherwise() {} .when("${body}") {} }
            .choice() { .log("a") .when("${body}") {} }
            .choice() {}
    };
}
