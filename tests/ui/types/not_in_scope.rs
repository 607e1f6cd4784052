use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .on_exception(Exception, handled = true) { .stop() }
            .delay(header("wait"))
            .reply(json_path("$.status"), body())
            .throttle(constant(5))
    };
}
