use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .set_body("${bodyxxx}")
            .log("${heder.id} and ${exchangeProperty}")
    };
}
