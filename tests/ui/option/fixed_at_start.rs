use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .threads("{{workers}}")
            .delay("${header.wait}")
            .throttle(|exchange| 5)
            .reply("{{status}}", body())
    };
}
