use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .choice()
            .when("${body}").to("log:a")
            .otherwise().to("log:b")
            .end()
    };
}
