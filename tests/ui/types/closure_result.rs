use camel_runtime::prelude::*;

#[allow(deprecated)] fn main() {
    let _: Route = route! {
        from("direct:in")
            .process(|_| {})
            .filter(|_| 1) {}
            .set_body(|_| std::time::Instant::now())
    };
}
