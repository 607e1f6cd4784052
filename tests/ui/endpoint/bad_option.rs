use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .to("seda:a?sise=1")
            .to("seda:a?size=many")
            .to("seda:a?size=1&size=2")
            .to("direct:a?size=1")
    };
}
