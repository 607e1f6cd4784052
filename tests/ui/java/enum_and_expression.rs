use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .log(LoggingLevel.INFO, "a")
            .set_body(exchangeProperty("a"))
            .set_body(jsonpath("$.a"))
    };
}
