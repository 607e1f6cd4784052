use camel_runtime::prelude::*;

fn main() {
    let _ = route! {
        from("direct:in")
            .throttle(0)
            .throttle(10, per = 1000)
            .delay("soon")
            .timeout("0ms") {}
            .circuit_breaker(failures = 0) {}
            .log("between")
            .on_fallback() {}
    };
}
